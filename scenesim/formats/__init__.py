"""Other tools' files. Each module loads on first use, with its own libraries.

`meshes` reads meshes and `scenes` saves them; `maps`, `flow` and `images` hold per-pixel files;
`rigs` reads calibrations, and `calibration` holds a rectified pair; `trajectories` reads poses;
`tables` is CSV.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["flow", "maps", "meshes", "scenes"])
