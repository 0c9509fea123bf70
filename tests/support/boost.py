"""The newest Boost, for the matrix."""

from support.paths import TOOLS

NEWEST_BOOST = [
    f"-isystem{TOOLS}/boost/include",
    f"-L{TOOLS}/boost/lib",
    f"-Wl,--disable-new-dtags,-rpath,{TOOLS}/boost/lib",
]
