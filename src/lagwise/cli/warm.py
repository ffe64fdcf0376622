"""lagwise warm"""

import time

from lagwise.cli.output import say


def warm(*, portable: bool = False) -> None:
    """Compile every model now, on all cores, so that no later command pauses.

    Parameters
    ----------
    portable
        Compile for all recent processors of this kind, not for this one alone. Use it while building an image.
    """
    from lagwise.kernels.runtime import warming
    from lagwise.progress import Progress

    began, target = time.monotonic(), warming.portable_level() if portable else None
    jobs = warming.every_job()
    if not (missing := [job for job in jobs if not job.entry(target)]):
        say(f"All {len(jobs)} kernels are compiled already.")
        return
    say(f"Compiling {len(missing)} of {len(jobs)} kernels, the longest first.")
    with Progress(len(missing), "kernels", logged=True) as progress:
        folder = warming.warm(missing, target, progress.advance)
    say(f"Compiled them in {time.monotonic() - began:.0f} s. They are kept in {folder}.")
