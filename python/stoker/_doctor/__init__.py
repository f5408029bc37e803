"""Says why training is slow.

`probe` measures inside the training processes and writes journals. `assemble` turns them into a
`record.Run`. `verdict` judges a run and touches nothing else. `report` shows the result.
"""

from stoker._doctor.watching import watch

__all__ = ["watch"]
