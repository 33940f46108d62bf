"""Made-up responses, as input for the fits."""

import numpy as np
import pandas as pd

import scenesim as ss


def reports(count):
    """Slants and tilts, in answer to the six stimuli of `shear`."""
    stimuli = ss.trial_table("shear", scenes=1, workers=1)
    trials = stimuli.iloc[np.arange(count) % len(stimuli)].reset_index(drop=True)
    errors = np.random.default_rng(0).normal(0, 15, (2, count))
    return trials.assign(
        reported_slant_deg=np.clip(trials["slant_deg"] + errors[0], 1, 89),
        reported_tilt_deg=(trials["tilt_deg"] + errors[1]) % 360,
    )


def choices(count):
    """Answers of left or right, at five differences."""
    signed = np.resize([0.05, -0.1, 0.2, -0.4, 0.8, -0.05, 0.1, -0.2, 0.4, -0.8], count)
    seen = signed + np.random.default_rng(0).normal(0, 0.3, count)
    correct, given = (np.where(each > 0, "left", "right") for each in (signed, seen))
    return pd.DataFrame({"difference": abs(signed), "correct_answer": correct, "response": given})
