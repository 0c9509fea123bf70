"""Keeps the user's environment out of the tests."""

import os

os.environ["DEBUGINFOD_URLS"] = ""
os.environ["LC_ALL"] = "C.UTF-8"
os.environ.pop("NO_COLOR", None)
# Importing readline exports a width behind the back of os.environ.
os.environ["COLUMNS"] = ""
# A sanitizer's report must not pass for one of coro's own exit statuses.
os.environ["ASAN_OPTIONS"] = "exitcode=99:allocator_may_return_null=1"
os.environ["UBSAN_OPTIONS"] = "exitcode=99:print_stacktrace=1"
