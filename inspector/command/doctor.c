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
    .summary = "name the bug behind a crash, a hang or a leak",
    .details = "Looks for stack overflows, bad resumes, races, escaped exceptions, deadlocks,\n"
               "dangling pointers, lost coroutines and blocked threads. A finding is proven, and\n"
               "makes the exit status 1. A suspect may be a bug, and says what would settle it.\n"
               "If a check could not run, the first line says so.",
    .examples = "coro doctor -c core\n"
                "coro doctor -p 4211 --json",
    .run = run,
};
