"""Each kind of work beside its peer. `python -m benchmarks.peers [WORD ...]` runs the matching rows."""

import argparse
import os
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from audits.scoring.matrix import NEAR_TIE
from benchmarks import sides, synthetic
from benchmarks.harness import hardware, measure
from descriptor_store.formats import flat, read_pack


def cosine(least):
    def agree(ours, peers):
        found = (
            (ours * peers).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(peers, axis=1)
        ).min()
        return found >= least, f"cosine {found:.6f}"

    return agree


def within(most):
    def agree(ours, peers):
        found = np.abs(ours - peers).max()
        return found <= most, f"within {found:.0e}"

    return agree


def rows(model, pack, scratch):
    """Each row's name, target, why it cannot run here, our side, the peer's, and the test of agreement."""

    @cache
    def files(kind, count):
        return synthetic.write_pictures(scratch / f"{kind} {count}", kind, count)

    def images(kind, count, device="cpu", **runtime):
        def ours():
            return measure(sides.our_images, model, files(kind, count), {"device": device, **runtime})

        return ours, lambda: peer_images(kind, count, device)

    @cache
    def peer_images(kind, count, device):
        return measure(sides.peer_images, model, files(kind, count), device)

    jpegs, our_scores = "500-px JPEGs", cache(partial(measure, sides.our_scores))
    no_gpu = not torch.cuda.is_available() and "no CUDA device"
    no_bf16 = (
        not (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()) and "no bf16 here"
    )
    # Without AVX-512, the peer's products already run near the processor's limit.
    is_wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    on_cpu = 2 if is_wide else 1.15

    def on_files(count, *both):
        return (lambda side=side: measure(side, model, files(jpegs, count)) for side in both)

    commands = on_files(512, sides.our_command, sides.peer_command)
    yield f"embed 512 {jpegs}, CPU, the whole command", on_cpu, None, *commands, cosine(0.9999)
    for kind, (*_, count) in synthetic.PICTURES.items():
        yield f"embed {count} {kind}, CPU", on_cpu, None, *images(kind, count), cosine(0.9999)
    yield f"embed 256 {jpegs}, CPU, bf16", 4, no_bf16, *images(jpegs, 256, precision="bf16"), cosine(0.995)
    prompts = pack.all_prompts()
    texts = (partial(measure, side, model, prompts) for side in (sides.our_prompts, sides.peer_prompts))
    yield f"encode {len(prompts):,} prompts, CPU", 10, None, *texts, cosine(0.99999)
    scorers = ("class loop", sides.peer_class_loop, 30), ("product", sides.peer_product, 2)
    for peer, side, target in scorers:
        yield (
            f"score 50,000 by 1,000, CPU, {peer}",
            target if is_wide else None,
            None,
            our_scores,
            partial(measure, side),
            within(NEAR_TIE),
        )
    statistics = (partial(measure, side) for side in (sides.our_statistics, sides.peer_statistics))
    yield "statistics of 50,000 rows", 200, None, *statistics, within(1e-12)
    feeds = on_files(16_000, sides.our_feed, sides.peer_feed)
    yield f"decode 16,000 {jpegs} for a GPU", 4, None, *feeds, within(0.5)
    for decoder in ("pillow", "mixed"):
        embedding = images(jpegs, 40_000, "cuda", decoder=decoder)
        yield f"embed 40,000 {jpegs}, GPU, {decoder}", 4, no_gpu, *embedding, cosine(0.999)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--model", default="ViT-B-32")
    parser.add_argument("--random-weights", action="store_true", help="for a machine with no network")
    parser.add_argument("--pack", help="take the prompts from this descriptor file")
    options = parser.parse_args()
    pack = read_pack(options.pack) if options.pack else flat.read(synthetic.descriptor_lists(), "menon")
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    print(f"{hardware()}, {torch.backends.cpu.get_cpu_capability()}{gpu}, torch {torch.__version__}\n")
    print("| work | ours | peer | ratio | target | agreement | peak MB, ours / peer |\n" + "|---" * 7 + "|")
    all_agree = True
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WORKBENCH_CACHE"] = scratch
        model = _random_model(options.model, Path(scratch)) if options.random_weights else options.model
        for name, target, obstacle, our_side, peer_side, agree in rows(model, pack, Path(scratch)):
            if not all(word.lower() in name.lower() for word in options.words):
                continue
            if obstacle:
                print(f"| {name} | unmeasured: {obstacle} | | | {target}x | | |")
                continue
            ours, peers = our_side(), peer_side()
            agrees, detail = agree(ours.answer, peers.answer)
            all_agree &= bool(agrees)
            ratio = peers.seconds / ours.seconds
            cells = [name, f"{ours.seconds:.3g} s", f"{peers.seconds:.3g} s", f"{ratio:,.1f}x"]
            cells += [
                f"{target}x, {'met' if ratio >= target else 'missed'}" if target else "none",
                detail + " DISAGREES" * (not agrees),
            ]
            print(f"| {' | '.join(cells)} | {ours.peak_mb:,.0f} / {peers.peak_mb:,.0f} |", flush=True)
    return 0 if all_agree else 1


def _random_model(architecture, scratch):
    import open_clip

    from audits.models.random_weights import save_random_model

    return str(save_random_model(scratch / "model", open_clip.get_model_config(architecture)))


if __name__ == "__main__":
    sys.exit(main())
