"""As for torchrun. Alone, the ranks would learn 0 and 2."""

import os

import torch

torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
optimizer = torch.optim.SGD(model.parameters(), 0.25)
for _ in range(30):
    optimizer.zero_grad()
    (model(torch.ones(1)) - 2 * torch.distributed.get_rank()).square().sum().backward()
    optimizer.step()
print(os.uname().nodename, f"{model.module.weight.item():.3f}")
torch.distributed.destroy_process_group()
