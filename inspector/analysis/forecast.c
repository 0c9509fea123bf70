#include "analysis/forecast.h"

enum {
    GUESSED_FRAME_SIZE = 1 * KIB,
    RECORD_REACH = 128, // a label may be the address of a record, which the code then reads
};

struct labels {
    struct point_mark place; // its value is not used
    uint64_t *values;
    size_t count;
};

struct setting {
    struct target *target;
    const struct forecast *forecast;
    const struct labels *labels;
    struct range frame, stack;
};

void forecaster_deinit(struct forecaster *forecaster)
{
    dry_runner_deinit(&forecaster->runner);
    map_deinit(&forecaster->labels);
    arena_deinit(&forecaster->arena);
}

static const struct labels *labels_of(struct forecaster *forecaster,
                                      const struct coroutine_type *type)
{
    struct map_entry *entry = map_insert(&forecaster->labels, (uintptr_t)type);
    if (entry->pointer)
        return entry->pointer;
    struct labels *labels = entry->pointer = ARENA_NEW(&forecaster->arena, struct labels);
    struct coroutine_layout layout = coroutine_type_layout(type, &forecaster->arena);
    labels->values = arena_allocate(&forecaster->arena, layout.point_count, sizeof(uint64_t));
    for (size_t i = 0; type->model->ops->point_mark && i < layout.point_count; i++) {
        struct point_mark mark;
        if (type->model->ops->point_mark(type->model, layout.points[i], &mark)) {
            labels->place = mark;
            labels->values[labels->count++] = mark.value;
        }
    }
    return labels;
}

static bool is_near_label(const struct labels *labels, uint64_t value, uint64_t reach)
{
    for (size_t i = 0; labels && i < labels->count; i++)
        if (value - labels->values[i] < reach)
            return true;
    return false;
}

static bool can_resume(void *context, uint64_t label)
{
    return is_near_label(((struct setting *)context)->labels, label, 1);
}

static bool is_watched(void *context, uint64_t address)
{
    const struct forecast *forecast = ((struct setting *)context)->forecast;
    const struct range *other =
        forecast->also_watched ? vector_floor(forecast->also_watched, start, address) : NULL;
    return range_holds(forecast->watched, address) || (other && address < other->end);
}

static bool is_settled(void *context, uint64_t address)
{
    const struct setting *setting = context;
    const struct labels *labels = setting->labels;
    const struct forecast *forecast = setting->forecast;
    uint64_t offset = address - setting->frame.start;
    bool is_in_frame = range_holds(setting->frame, address);
    if (is_in_frame && (!forecast->settled || offset < 2 * WORD_SIZE ||
                        offset - labels->place.offset < labels->place.size))
        return true;
    if (is_in_frame && forecast->loads && offset % WORD_SIZE == 0)
        map_add(forecast->loads, offset);
    for (size_t i = 0; forecast->settled && i < forecast->settled->count; i++)
        if (range_holds(forecast->settled->items[i], address))
            return true;
    if (is_in_frame)
        return false;
    const struct region *region = target_region_at(setting->target, address);
    return range_holds(setting->stack, address) || (region && !region->writable) ||
           (region && is_near_label(labels, address, RECORD_REACH));
}

static bool may_enter(void *context, uint64_t function)
{
    const struct target *target = ((struct setting *)context)->target;
    const struct module *module = target_module_at(target, function);
    return module && (module == target->program || !module_is_runtime(module));
}

static struct registers entry_registers(const struct coroutine *coroutine,
                                        const struct resume_site *site, bool destroys)
{
    struct registers registers = {0};
    bool has_own_entry = destroys && !site->destroys_through_entry;
    registers_set(&registers, architecture.pc,
                  has_own_entry ? site->destroy_entries[0] ?: site->destroy_entries[1]
                                : site->entry);
    registers_set(&registers, site->frame_register, coroutine_start(coroutine));
    if (site->destroys_through_entry)
        registers_set(&registers, site->mode_register, destroys ? site->destroy_mode : 0);
    return registers;
}

static struct dry_answer run(struct forecaster *forecaster, const struct activation *activation,
                             const struct coroutine *coroutine, bool destroys,
                             const struct forecast *forecast)
{
    struct setting setting = {forecaster->inspection->target, forecast};
    struct dry_question question = {
        .is_watched = is_watched,
        .is_settled = is_settled,
        .may_enter = may_enter,
        .context = &setting,
        .ignores_reads = forecast->ignores_reads,
        .counts_escapes = forecast->counts_escapes,
        .follows_frame = forecast->follows_frame,
        .label.can_resume = can_resume,
    };
    struct model *model = coroutine ? coroutine_model(coroutine) : NULL;
    struct resume_site site;
    if (model && model->ops->resume_site &&
        model->ops->resume_site(model, coroutine->point->type, &site)) {
        uint64_t start = coroutine_start(coroutine);
        setting.labels = labels_of(forecaster, coroutine->point->type);
        setting.frame = question.frame =
            (struct range){start, start + (coroutine->point->type->size ?: GUESSED_FRAME_SIZE)};
        question.start = entry_registers(coroutine, &site, destroys);
        question.label.registers = question.start;
        question.label.address = start + setting.labels->place.offset;
        question.label.size = destroys ? 0 : setting.labels->place.size;
    }
    if (activation) {
        question.start = activation->registers;
        question.starts_after_call = activation->pc != registers_pc(&activation->registers);
        uint64_t sp = registers_sp(&activation->registers);
        setting.stack = (struct range){
            sp - (question.starts_after_call ? 0 : architecture.red_zone), activation->cfa};
    }
    forecaster->runner.code = debuginfo_code(forecaster->inspection->debuginfo);
    return dry_run(&forecaster->runner, &question);
}

struct dry_answer forecast_resuming(struct forecaster *forecaster,
                                    const struct coroutine *coroutine,
                                    const struct forecast *forecast)
{
    return run(forecaster, NULL, coroutine, false, forecast);
}

struct dry_answer forecast_destroying(struct forecaster *forecaster,
                                      const struct coroutine *coroutine,
                                      const struct forecast *forecast)
{
    return run(forecaster, NULL, coroutine, true, forecast);
}

void forecast_loaded_words(struct forecaster *forecaster, const struct coroutine *coroutine,
                           struct address_vector *out)
{
    SCOPED(map_deinit) struct map loads = {0};
    forecast_resuming(forecaster, coroutine,
                      &(struct forecast){.settled = &(struct range_vector){0},
                                         .loads = &loads,
                                         .follows_frame = true});
    map_each (load, &loads)
        vector_push(out, load->key);
    vector_sort(out, compare_leading_u64);
}

struct dry_answer forecast_continuing(struct forecaster *forecaster,
                                      const struct activation *activation,
                                      const struct coroutine *coroutine,
                                      const struct forecast *forecast)
{
    return run(forecaster, activation, coroutine, false, forecast);
}
