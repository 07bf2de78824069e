"""The peer of `workbench embed`: `python plain_embed.py ARCHITECTURE WEIGHTS OUT.npy FILE ...`."""

import os
import sys

import numpy as np
import open_clip
import torch
from PIL import Image


class Files:
    def __init__(self, paths, transform):
        self.paths, self.transform = paths, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]))


def batches(paths, transform, for_gpu=False):
    workers, pins = min(16, os.cpu_count()), for_gpu and torch.cuda.is_available()
    return torch.utils.data.DataLoader(
        Files(paths, transform), 256 if for_gpu else 32, num_workers=workers, pin_memory=pins
    )


@torch.inference_mode()
def embed(model, loader, device="cpu", dtype=torch.float32):
    inputs = (batch.to(device, non_blocking=True).to(dtype) for batch in loader)
    return torch.cat([model.encode_image(batch, normalize=True) for batch in inputs]).float().cpu().numpy()


if __name__ == "__main__":
    architecture, weights, output, *files = sys.argv[1:]
    plain, preprocess = open_clip.create_model_from_pretrained(architecture, weights or None)
    np.save(output, embed(plain.eval(), batches(files, preprocess)))
