#include "runtime/routes.h"

#include "value/standard.h"

enum {
    DEPTH_LIMIT = 32, // operations that are made of others nest deeply
    VISIT_LIMIT = 4096,
};

struct walk {
    const struct route_search *search;
    unsigned visits;
    struct route_vector *out;
    struct route_vector further; // to what pointers lead to, which is searched afterwards
};

static void visit(struct walk *walk, struct route route, int depth)
{
    const struct route_search *search = walk->search;
    if (!route.end.type || depth > DEPTH_LIMIT || ++walk->visits > VISIT_LIMIT)
        return;
    struct object pointer = standard_pointer(route.end);
    route.end = pointer.type ? pointer : route.end;
    const struct type *type = type_unalias(route.end.type);
    if (search->wants(search->context, type)) {
        vector_push(walk->out, route);
    } else if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE) {
        if (route.hops == search->hop_limit)
            return;
        route.pointers[route.hops++] = route.end.location.address;
        route.end = object_at(type_target(type), 0);
        route.around = no_object;
        vector_push(&walk->further, route);
    } else if (type->kind == TYPE_STRUCT && !type->is_declaration) {
        const struct member *members;
        route.around = route.end;
        for (size_t i = 0, count = type_members(type, &members); i < count; i++) {
            route.end = object_field(route.around, &members[i]);
            if (!members[i].is_virtual_base)
                visit(walk, route, depth + 1);
        }
    }
}

void routes_find(const struct route_search *search, struct object start, struct route_vector *out)
{
    struct walk walk = {search, .out = out};
    visit(&walk, (struct route){.end = start}, 0);
    for (size_t i = 0; i < walk.further.count; i++)
        visit(&walk, walk.further.items[i], 0);
    vector_deinit(&walk.further);
}

uint64_t route_follow(struct target *target, const struct route *route, uint64_t base)
{
    for (unsigned i = 0; i < route->hops && base; i++)
        if (!target_read_word(target, base + route->pointers[i], &base))
            return 0;
    return base;
}
