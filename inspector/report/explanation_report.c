#include "report/explanation_report.h"

static const struct {
    const char *key, *heading;
} topics[TOPIC_COUNT] = {
    [ABOUT_STATE] = {"state", "state"},
    [ABOUT_LINE] = {"line", "line"},
    [ABOUT_AWAITED_BY] = {"awaited_by", "awaited by"},
    [ABOUT_WAITS_FOR] = {"waits_for", "waits for"},
    [ABOUT_VARIABLE] = {"variable", "variables"},
};

static void print_topic(struct output *output, const struct explanation *explanation,
                        enum topic topic)
{
    bool has_heading = false;
    vector_each (item, explanation) {
        if (item->about != topic)
            continue;
        if (!has_heading) {
            output_styled(output, STYLE_HEADING, topics[topic].heading);
            output_string(output, "\n");
            has_heading = true;
        }
        output_spaces(output, 2);
        output_styled(output, STYLE_PLAIN, item->text);
        if (item->reason && !reason_is_certain(item->reason))
            output_styled(output, STYLE_FAINT, "  (inferred)");
        output_string(output, "\n");
    }
}

static void json_put_topic(struct json *json, const struct explanation *explanation,
                           enum topic topic)
{
    static const char *const kinds[] = {
        [REASON_UNCONFIRMED] = "unconfirmed", [REASON_RECORD] = "record", [REASON_RULE] = "rule",
        [REASON_AGREEMENT] = "agreement",     [REASON_CODE] = "code",
    };
    vector_each (item, explanation) {
        if (item->about != topic)
            continue;
        json_begin_object(json, NULL);
        json_put_string(json, "about", topics[topic].key);
        json_put_string(json, "text", item->text);
        json_put_string(json, "evidence", item->reason ? kinds[item->reason->kind] : NULL);
        json_end_object(json);
    }
}

static void print_explanation(struct output *output, struct inspection *inspection,
                              uint64_t address, const struct coroutine *coroutine,
                              const struct explanation *explanation)
{
    if (coroutine) {
        print_coroutine(output, inspection, coroutine);
    } else {
        output_string(output, "No live coroutine is at ");
        output_address(output, address);
    }
    output_string(output, "\n\n");
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
        print_topic(output, explanation, topic);
}

void report_explanation(struct output *output, bool as_json, struct inspection *inspection,
                        uint64_t address, const struct coroutine *coroutine,
                        const struct explanation *explanation)
{
    if (!as_json) {
        print_explanation(output, inspection, address, coroutine, explanation);
        return;
    }
    struct json json = json_begin_answer(output);
    json_put_address(&json, "address", address);
    if (coroutine) {
        SCOPED(vector_deinit) struct address_vector awaiters = {0};
        struct coroutine linked = *coroutine;
        coroutine_awaiters(&linked, &awaiters);
        json_begin_object(&json, "coroutine");
        json_put_coroutine(&json, inspection, &linked, &awaiters);
        json_end_object(&json);
    } else {
        json_put_string(&json, "coroutine", NULL);
    }
    json_begin_array(&json, "reasons");
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
        json_put_topic(&json, explanation, topic);
    json_end_array(&json);
    json_end_answer(&json);
}
