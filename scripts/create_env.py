"""Installs the conda-forge packages of environment.yml into a folder, with no conda tool and no root."""

import asyncio
import sys
from pathlib import Path

import rattler
import yaml


async def create(declaration: Path, prefix: Path) -> None:
    environment = yaml.safe_load(declaration.read_text())
    records = await rattler.solve(
        environment["channels"],
        environment["dependencies"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix.resolve(), execute_link_scripts=True, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2])))
