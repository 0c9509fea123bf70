#include "runtime/libraries.h"

#include "base/embed.h"

// The first rule that fits a piece of code names its library, so the most general come last.
#define EACH_LIBRARY(LIBRARY)                                                                      \
    LIBRARY(asio)                                                                                  \
    LIBRARY(boost_fiber)                                                                           \
    LIBRARY(cobalt)                                                                                \
    LIBRARY(corolib)                                                                               \
    LIBRARY(corral)                                                                                \
    LIBRARY(cppcoro)                                                                               \
    LIBRARY(folly)                                                                                 \
    LIBRARY(libuv)                                                                                 \
    LIBRARY(qt)                                                                                    \
    LIBRARY(rust)                                                                                  \
    LIBRARY(seastar)                                                                               \
    LIBRARY(stackful)                                                                              \
    LIBRARY(toomanycooks)                                                                          \
    LIBRARY(unifex)                                                                                \
    LIBRARY(standard)                                                                              \
    LIBRARY(others)

#define EMBED_RULES(name)                                                                          \
    extern const char name##_rules[];                                                              \
    EMBED(name##_rules, "inspector/runtime/libraries/" #name ".rules");
EACH_LIBRARY(EMBED_RULES)

#define ENTRY(name) {#name, name##_rules},
const struct runtime_library runtime_libraries[] = {EACH_LIBRARY(ENTRY){0}};

extern const struct library_code asio_code, boost_fiber_code, folly_code, seastar_code;
const struct library_code *const library_codes[] = {&asio_code, &boost_fiber_code, &folly_code,
                                                    &seastar_code, NULL};
