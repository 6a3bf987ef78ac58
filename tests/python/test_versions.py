"""The places that state the verified MuJoCo must agree."""

import re

import scenes


def find(path: str, pattern: str) -> list[str]:
    return re.findall(pattern, (scenes.ROOT / path).read_text())


def test_pip_and_cmake_name_the_verified_mujoco() -> None:
    (number,) = find("plugin/mujoco_data/version.h", r"kVerifiedMujoco = (\d+)")
    version = ".".join(str(int(number) // 1000**k % 1000) for k in (2, 1, 0))
    assert find("pyproject.toml", r'"mujoco([=<>][^"]*)"') == [f"=={version}"] * 2
    assert find("tools/cmake/find_mujoco.cmake", r"mujoco_verified (\S+)\)") == [
        version
    ]
