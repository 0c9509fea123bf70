// What the GDB extension asks that no user does. Each query is a verb that answers in JSON.
//
// CHAIN is "thread" for GDB's selected thread, or a coroutine's name. INDEX counts the frames of
// a chain from 0.
#pragma once

#include "command/verb.h"
#include "engine/dispatch.h"
#include "report/json.h"

extern const struct verb frames_query, print_frame_query, describe_query, verbs_query;
extern const struct verb variables_query, frame_type_query;
extern const struct verb follow_query, rest_query, start_query, held_query;
extern const struct verb entrances_query, endings_query, caught_query;
extern const struct verb points_query, instance_query, functions_query;

#define QUERY(query_name, operand_count, function, ...)                                            \
    {                                                                                              \
        .name = (query_name), .least_operands = (operand_count), .most_operands = (operand_count), \
        .options = (const struct option_spec[]){{0}}, .run = (function), __VA_ARGS__               \
    }

// Declares `json`, an answer that is ended with the scope.
#define QUERY_ANSWER(call)                                                                         \
    SCOPED(json_end_answer) struct json json = json_begin_answer((call)->output)

static inline uint64_t query_number(const struct call *call, size_t operand)
{
    return strtoull(call->operands.items[operand], NULL, 0);
}

// What the operands CHAIN and INDEX name. On failure there is an error, and no frame.
struct chain {
    const struct trace *trace;
    uint64_t address; // of the coroutine that names it, or 0
    const struct trace_frame *frame;
    struct error *error;
};

MUST_CHECK struct chain query_frame(struct call *call);

// Adds "site" to an open object: where its coroutines are resumed and destroyed.
void json_put_site(struct json *json, const struct resume_site *site);
