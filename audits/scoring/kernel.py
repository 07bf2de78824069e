"""Product, offset and argmax in one Triton kernel: no score ever reaches memory."""

import torch
import triton
import triton.language as tl

# Tile shapes (images, variants, width), warps and pipeline stages, most demanding first.
_TILES = ((128, 128, 64, 8, 4), (128, 64, 64, 4, 4), (64, 64, 32, 4, 2))
_first_that_fits: dict[torch.device, int] = {}


@triton.jit  # type: ignore[untyped-decorator]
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
    own = tl.program_id(0).to(tl.int64) * IMAGES + tl.arange(0, IMAGES)
    lanes = tl.arange(0, ROWS)
    steps = tl.arange(0, STEP)
    # Past the end, the last image or row is read again, which keeps masks out of the inner loop.
    left = images + tl.minimum(own, image_count - 1)[:, None] * WIDTH + steps[None, :]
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

    tl.store(best_rows + own, best_row, mask=own < image_count)
    tl.store(best_scores + own, best, mask=own < image_count)


def top1(images: torch.Tensor, prototypes: torch.Tensor, offsets: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Each image's best row (int32) and its score, from float16 matrices and float32 offsets."""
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
    while count:
        choice = _first_that_fits.setdefault(images.device, 0)
        *tile, warps, stages = _TILES[choice]
        try:
            with torch.cuda.device_of(images):
                launch = _top1[(triton.cdiv(count, tile[0]),)]
                launch(*tensors, count, len(offsets), width, *tile, num_warps=warps, num_stages=stages)
            break
        except triton.OutOfResources:  # Smaller GPUs have less shared memory.
            if choice + 1 == len(_TILES):
                raise
            _first_that_fits[images.device] = choice + 1
    return rows, scores
