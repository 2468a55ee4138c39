"""Worker processes inherit a script's `sys.path` but not its importers, and so find this file."""

from importlib import import_module

from tinygrad_mlp.cli.stand_in import install

install()
import_module(__name__)  # takes this module's place
