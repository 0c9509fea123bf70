#include "analysis/doctor/doctor.h"
#include "command/command.h"
#include "report/doctor_report.h"

static struct error *run(struct call *call)
{
    SCOPED(diagnosis_deinit) struct diagnosis diagnosis;
    TRY(diagnose(call->inspection, call->rule_files, true, &diagnosis));
    call_release_target(call);
    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_diagnosis(&json, call->inspection, &diagnosis);
        json_end_answer(&json);
    } else {
        print_diagnosis(call->output, call->inspection, &diagnosis);
    }
    call->status = diagnosis.findings.count > 0 ? EXIT_FINDINGS : EXIT_ANSWERED;
    return NULL;
}

const struct verb doctor_verb = {
    .name = "doctor",
    .summary = "find deadlocks, lost coroutines, dangling references and blocked threads",
    .details = "The most serious findings come first, and the exit status is 1 if there are any.\n"
               "A clean result says what was checked, and what could not be.",
    .examples = "coro doctor -c core\n"
                "coro doctor -p 4211 --json",
    .run = run,
};
