"""scenesim: Monte Carlo scenes for the study of visibility, stereo and optic flow.

Everything is under `import scenesim as ss`. Bad input raises `ss.InputError`, a `ValueError`.
Names load on first use, so that the import is instant.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
