"""An ordinary PyTorch script that uses all of SummaryWriter. It knows nothing of tensord."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams, scalar

torch.manual_seed(0)
images, labels = torch.rand(12, 3, 8, 8), torch.arange(12) % 2
model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 1))

writer = SummaryWriter(Path("runs/all"), purge_step=0, max_queue=5, flush_secs=1)
assert (writer.max_queue, writer.flush_secs, writer.filename_suffix) == (5, 1, "")
assert list(writer.all_writers.values()) == [writer.file_writer]
writer.add_graph(model, images)
writer.add_custom_scalars({"all": {"losses": ["Multiline", ["loss"]]}})
writer.add_custom_scalars_multilinechart(["loss"])
writer.add_custom_scalars_marginchart(["loss", "low", "high"])
writer.file_writer.add_summary(hparams({"batch": 12}, {"loss": 0})[1])

for epoch in range(2):
    step, count = epoch * 21.5, 6 + 6 * epoch
    scores = model(images).squeeze().sigmoid()
    loss = torch.nn.functional.binary_cross_entropy(scores, labels.float())
    loss.backward()
    weight = model[1].weight
    weight.data -= 0.01 * weight.grad

    writer.add_scalar("loss", loss, step, walltime=100 + epoch)
    writer.add_scalar("loss/exact", loss.reshape(1, 1), torch.tensor(epoch), None, True, True)
    for odd, value in enumerate([True, "0.5", np.float16(2), loss.bfloat16(), float("inf")]):
        writer.add_scalar(f"odd/{odd}", value, np.float32(step))
    for tag in "", "two\nlines", "long" * 500, "/a//b/", "[*]":
        writer.add_scalar(tag, 1, epoch)
    writer.add_scalars("scores", {"low": scores.min(), "high": scores.max()}, step)
    writer.file_writer.add_summary(scalar("by_hand", epoch), epoch)
    writer.add_text("loss", f"epoch {epoch}", step)

    writer.add_histogram("loss", weight.grad, step)
    writer.add_histogram("narrow", np.array([0.1 + 0.2, 0.3]), step)
    writer.add_histogram("mask", torch.full([4], -1e18), step)
    writer.add_histogram("auto", labels, step, bins="auto", max_bins=2)
    writer.add_histogram("edges", weight, step, bins=writer.default_bins)
    writer.add_histogram_raw("raw", 0, 3, 5, 8, 18, [1, 2, 3], [2.0, 1.0, 2.0], step)
    writer.add_tensor("tensor", weight[:, :count].detach(), step)

    writer.add_image("image", images[0, :, :count], step)
    writer.add_image("gray", (images[0, 0] * 255).byte(), step, dataformats="HW")
    writer.add_images("images", images[:count], step)
    boxes = torch.tensor([[1.0, 1, 30, 30]])
    writer.add_image_with_boxes("boxes", torch.zeros(3, 40, 40), boxes, step, rescale=2, labels="a")
    figure = plt.figure(figsize=(2, 1 + epoch), dpi=20)
    plt.plot(scores.detach())
    writer.add_figure("figure", figure, step)
    assert not plt.get_fignums()
    writer.add_video("video", images.reshape(3, 4, 3, 8, 8), step, fps=2)
    writer.add_audio("audio", images[0].reshape(1, -1)[:, :count], step, sample_rate=8000)

    writer.add_pr_curve("pr", labels, scores, step, num_thresholds=count, weights=np.arange(12))
    writer.add_pr_curve_raw("pr_raw", [2, 1], [2, 0], [0, 2], [0, 1], [0.5, 1], [1, 0.5], step)
    writer.add_embedding(images.flatten(1)[:count], labels[:count], images[:count], epoch)
    writer.add_embedding(np.eye(2), [["a", 1], ["b", 2]], None, epoch, "named", ["word", "n"])
    writer.add_mesh("mesh", torch.rand(1, 3, 3), global_step=step)
    writer.flush()

for rate in 0.1, 0.2:
    writer.add_hparams({"lr": rate, "note": None}, {"best": rate * 2}, {"lr": [0.1, 0.2]})
torch.save(model.state_dict(), writer.log_dir / "model.pt")
writer.close()
writer.add_scalar("after_close", 1, 0)
writer.close()
