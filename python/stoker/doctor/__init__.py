"""Says why training is slow.

`probe` measures inside the training processes and writes journals. `assemble` turns them into a
`record.Run`. `verdict` judges a run and touches nothing else. `report` shows the result.
"""

from stoker.doctor.report import Report
from stoker.doctor.verdict import Remedy
from stoker.doctor.watching import Watched, watch

__all__ = ["Remedy", "Report", "Watched", "watch"]
