"""Product, offset and argmax in one Triton kernel: no score ever reaches memory."""

import threading

import torch
import triton
import triton.language as tl


def _tile(images: int, rows: int, step: int, warps: int, stages: int) -> triton.Config:
    return triton.Config({"IMAGES": images, "ROWS": rows, "STEP": step}, num_warps=warps, num_stages=stages)


# The first fits any GPU. Larger tiles read less from the cache, and smaller ones overlap more of the argmax.
TILES = [
    _tile(64, 64, 32, 4, 2),
    _tile(128, 128, 64, 4, 3),
    _tile(128, 256, 64, 8, 3),
    _tile(256, 128, 64, 8, 3),
]
# Timing the tiles takes seconds, once for each GPU and width. Only this many scores make it worth that.
SCORES_WORTH_TUNING = 1 << 28


# Or a count that is 1 or a multiple of 16 would each time wait for another compilation.
@triton.jit(do_not_specialize=["image_count", "row_count"])  # type: ignore[untyped-decorator]
def _top1(  # type: ignore[no-untyped-def]
    images,
    prototypes,
    offsets,
    best_rows,
    best_scores,
    image_count,
    row_count,
    WIDTH: tl.constexpr,
    IMAGES: tl.constexpr,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
):
    # 64 bits, as the offset of an image passes 2**31 at about four million images.
    block = tl.program_id(0).to(tl.int64) * IMAGES + tl.arange(0, IMAGES)
    lanes = tl.arange(0, ROWS)
    steps = tl.arange(0, STEP)
    # Past the end, the last image or row is read again, which keeps masks out of the inner loop.
    left = images + tl.minimum(block, image_count - 1)[:, None] * WIDTH + steps[None, :]
    best = tl.full((IMAGES,), float("-inf"), tl.float32)
    best_row = tl.zeros((IMAGES,), tl.int32)

    for first_row in range(0, row_count, ROWS):
        rows = first_row + lanes
        right = prototypes + tl.minimum(rows, row_count - 1).to(tl.int64)[None, :] * WIDTH + steps[:, None]
        scores = tl.zeros((IMAGES, ROWS), tl.float32)
        for start in range(0, WIDTH, STEP):
            if WIDTH % STEP == 0:
                a = tl.load(left + start)
                b = tl.load(right + start)
            else:
                a = tl.load(left + start, mask=steps[None, :] < WIDTH - start, other=0.0)
                b = tl.load(right + start, mask=steps[:, None] < WIDTH - start, other=0.0)
            scores = tl.dot(a, b, scores)
        scores += tl.load(offsets + rows, mask=rows < row_count, other=float("-inf"))[None, :]

        # Two plain reductions are cheaper than one that carries indices. Both keep the first of a tie.
        tile_best = tl.max(scores, axis=1)
        tile_lane = tl.min(tl.where(scores == tile_best[:, None], lanes[None, :], ROWS), axis=1)
        best_row = tl.where(tile_best > best, first_row + tile_lane, best_row)
        best = tl.maximum(best, tile_best)

    tl.store(best_rows + block, best_row, mask=block < image_count)
    tl.store(best_scores + block, best, mask=block < image_count)


_tuned_top1 = triton.autotune(TILES, key=["WIDTH"], cache_results=True)(_top1)
_tuning = threading.Lock()  # The tuner keeps a call's arguments on itself.


def top1(
    images: torch.Tensor, prototypes: torch.Tensor, offsets: torch.Tensor, tile: triton.Config | None
) -> tuple[torch.Tensor, ...]:
    """Each image's best row (int32) and its score, from float16 matrices and float32 offsets.

    Without a `tile`, each is timed once and the fastest is kept.
    """
    if (images.dtype, prototypes.dtype, offsets.dtype) != (torch.float16, torch.float16, torch.float32):
        raise ValueError("images and prototypes must be float16, and offsets float32")
    count, width = images.shape
    if not len(offsets) or prototypes.shape != (len(offsets), width):
        raise ValueError(
            f"cannot score {images.shape} against {prototypes.shape} with {len(offsets)} offsets"
        )
    rows = torch.empty(count, dtype=torch.int32, device=images.device)
    scores = torch.empty(count, dtype=torch.float32, device=images.device)
    tensors = (images.contiguous(), prototypes.contiguous(), offsets.contiguous(), rows, scores)

    def grid(chosen: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(count, chosen["IMAGES"]),)

    with torch.cuda.device_of(images):
        if count and tile is None:
            with _tuning:
                _tuned_top1[grid](*tensors, count, len(offsets), width)
        elif count and tile:
            _top1[grid](*tensors, count, len(offsets), width, **tile.all_kwargs())
    return rows, scores
