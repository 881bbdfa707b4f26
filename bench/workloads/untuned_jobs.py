"""The jobs behind bench/traces/untuned: four more kinds of model than the eight of jobs.py."""

import random
from collections.abc import Callable

import torch
import torch.nn.functional as F
from jobs import Job, text_length, tokens, train


def t5_finetune() -> Job:
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(d_model=768, d_ff=3072, num_layers=8, num_heads=12, decoder_start_token_id=0)
    with torch.device("cuda"):
        model = T5ForConditionalGeneration(config)

    def loss() -> torch.Tensor:
        source = tokens(32000, 16, text_length(250, 768))
        return model(input_ids=source, labels=tokens(32000, 16, text_length(60, 256))).loss

    return train(model, loss, autocast=True)


def vit_train() -> Job:
    import torchvision

    model = torchvision.models.vit_b_16().cuda()

    def loss() -> torch.Tensor:
        batch = random.choice([96, 96, 96, 57])
        images = torch.randn(batch, 3, 224, 224, device="cuda")
        return F.cross_entropy(model(images), torch.randint(1000, (batch,), device="cuda"))

    return train(model, loss, autocast=True)


def detector_train() -> Job:
    import torchvision

    model = torchvision.models.detection.fasterrcnn_resnet50_fpn(weights_backbone=None).cuda()

    def example() -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        image = torch.rand(3, random.randrange(400, 900), random.randrange(400, 900), device="cuda")
        corners = torch.rand(random.randrange(1, 30), 2, device="cuda") * 200
        boxes = torch.cat([corners, corners + 20 + torch.rand_like(corners) * 150], 1)
        return image, {"boxes": boxes, "labels": torch.randint(1, 91, (len(boxes),), device="cuda")}

    def loss() -> torch.Tensor:
        images, targets = zip(*(example() for _ in range(4)), strict=True)
        return torch.stack(list(model(list(images), list(targets)).values())).sum()

    return train(model, loss)


def speech_train() -> Job:
    from transformers import Wav2Vec2Config, Wav2Vec2ForCTC

    model = Wav2Vec2ForCTC(Wav2Vec2Config()).cuda()

    def loss() -> torch.Tensor:
        audio = torch.randn(8, random.randrange(40_000, 240_000), device="cuda")
        return model(audio, labels=tokens(32, 8, audio.shape[1] // 4000)).loss

    return train(model, loss, autocast=True)


UNTUNED_JOBS: dict[str, tuple[Callable[[], Job], int]] = {
    "t5_finetune": (t5_finetune, 15),
    "vit_train": (vit_train, 20),
    "detector_train": (detector_train, 12),
    "speech_train": (speech_train, 15),
}
