"""Each worker of torchrun trains one shared model, beside a ballast whose size tells its rank."""

import torch
import torch.distributed as distributed
from torch.nn.parallel import DistributedDataParallel

distributed.init_process_group("gloo")
ballast = torch.empty((1 + distributed.get_rank()) << 26, dtype=torch.uint8, device="cuda")
values = torch.randint(256, ballast.shape, dtype=torch.uint8)
ballast.copy_(values)

model = DistributedDataParallel(torch.nn.Linear(1024, 1024).cuda())
optimiser = torch.optim.SGD(model.parameters(), 0.1)
for _ in range(3):
    model(torch.zeros(64, 1024, device="cuda")).sum().backward()
    optimiser.step()

assert torch.equal(ballast.cpu(), values)
distributed.destroy_process_group()
