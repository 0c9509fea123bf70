// Evaluates an expression: names, arithmetic and logic.
//
// Besides true and false, a test can be absent (the frame has no such variable) or unknown (it has,
// but the value is lost). Neither is a match, even under `!`; && and || go on if the other side
// decides.

#include <inttypes.h>

#include "value/expression_operand.h"

static struct operand evaluate(struct evaluator *evaluator, struct node *node);

static struct operand calculate(struct evaluator *evaluator, struct node *node, struct number a,
                                struct number b)
{
    enum node_kind kind = node->kind;
    bool is_float = a.is_float || b.is_float;
    if (is_float && (kind == NODE_BITS || kind == NODE_REMAINDER))
        return node_mistake(evaluator, node, "this takes whole numbers");
    node->made_sense = true;
    if ((kind == NODE_DIVIDE || kind == NODE_REMAINDER) && real_of(b) == 0)
        return operand_unknown("<division by zero>");
    if (is_float) {
        double x = (double)real_of(a), y = (double)real_of(b);
        double real = kind == NODE_ADD        ? x + y
                      : kind == NODE_MULTIPLY ? x * y
                      : kind == NODE_DIVIDE   ? x / y
                                              : x - y;
        return (struct operand){OPERAND_NUMBER, .number = {true, .real = real}};
    }
    unsigned __int128 x = a.integer, y = b.integer; // these wrap, where signed ones may not
    if (kind == NODE_DIVIDE || kind == NODE_REMAINDER)
        return operand_integer(b.integer == -1       ? (kind == NODE_DIVIDE ? (__int128)-x : 0)
                               : kind == NODE_DIVIDE ? a.integer / b.integer
                                                     : a.integer % b.integer);
    return operand_integer((__int128)(kind == NODE_BITS       ? x & y
                                      : kind == NODE_ADD      ? x + y
                                      : kind == NODE_MULTIPLY ? x * y
                                                              : x - y));
}

static struct operand evaluate_arithmetic(struct evaluator *evaluator, struct node *node)
{
    struct operand left = evaluate(evaluator, node->left);
    struct operand right = node->right ? evaluate(evaluator, node->right) : left;
    if (node->kind == NODE_BITS && node->right && right.kind == OPERAND_ABSENT &&
        node->right->kind == NODE_NAME && left.kind == OPERAND_OBJECT)
        right = flag_of(evaluator, node->right, left.object);
    struct operand a = node->right ? number_of(evaluator, node, left) : operand_integer(0);
    struct operand b = number_of(evaluator, node, right);
    if (!has_value(a) || !has_value(b))
        return has_value(a) ? b : a;
    return calculate(evaluator, node, a.number, b.number);
}

static struct operand test(struct evaluator *evaluator, struct node *node)
{
    struct operand operand = evaluate(evaluator, node);
    if (node->kind == NODE_NULL)
        return truth(false);
    return !has_value(operand) || operand.kind == OPERAND_TRUTH ? operand
                                                                : truth_of(evaluator, operand);
}

static struct operand evaluate_logic(struct evaluator *evaluator, struct node *node)
{
    bool deciding = node->kind == NODE_OR;
    struct operand left = test(evaluator, node->left);
    bool is_decided = left.kind == OPERAND_TRUTH && left.number.integer == deciding;
    if (is_decided && !evaluator->evaluation->is_thorough)
        return left;
    bool was_inferred = evaluator->is_inferred;
    struct operand right = test(evaluator, node->right);
    if (is_decided) {
        evaluator->is_inferred = was_inferred;
        return left;
    }
    if (left.kind == OPERAND_TRUTH ||
        (right.kind == OPERAND_TRUTH && right.number.integer == deciding))
        return right;
    // With a side absent, && can match in no case; || still could, if the other were known.
    enum operand_kind stronger = deciding ? OPERAND_UNKNOWN : OPERAND_ABSENT;
    return right.kind == stronger ? right : left;
}

static struct operand evaluate_name(struct evaluator *evaluator, struct node *node)
{
    const struct variable *variables = evaluator->evaluation->variables;
    const struct variable *variable = &variables[node->name_index];
    if (variable->name) {
        node->made_sense = true;
        evaluator->is_inferred |= variable->is_inferred;
        return (struct operand){OPERAND_OBJECT, .object = variable->object};
    }
    if (!variables[0].name || node->name_index == 0)
        return (struct operand){OPERAND_ABSENT};
    const char *mistake = node->mistake;
    node->mistake = ""; // that `this` lacks it is not the mistake
    struct operand member = member_of(evaluator, node, variables[0].object);
    node->mistake = mistake;
    evaluator->is_inferred |= member.kind != OPERAND_ABSENT && variables[0].is_inferred;
    return member;
}

static struct operand evaluate_part(struct evaluator *evaluator, struct node *node)
{
    struct operand whole = evaluate(evaluator, node->left);
    struct operand index = node->right ? evaluate(evaluator, node->right) : whole;
    if (!has_value(whole)) {
        if (node->right) // it may be an enumerator
            node->right->made_sense |= whole.kind == OPERAND_UNKNOWN;
        return whole;
    }
    if (whole.kind != OPERAND_OBJECT)
        return node_mistake(evaluator, node, "only a variable has parts");
    return node->kind == NODE_MEMBER  ? member_of(evaluator, node, whole.object)
           : node->kind == NODE_INDEX ? element_of(evaluator, node, whole.object, index)
           : node->kind == NODE_SIZE  ? size_of(evaluator, node, whole.object)
                                      : pointee_of(evaluator, node, whole.object);
}

static struct operand evaluate(struct evaluator *evaluator, struct node *node)
{
    switch (node->kind) {
    case NODE_NUMBER:
        return (struct operand){OPERAND_NUMBER, .number = node->number};
    case NODE_TEXT:
    case NODE_NULL:
        return (struct operand){OPERAND_LITERAL};
    case NODE_NAME:
        return evaluate_name(evaluator, node);
    case NODE_MEMBER ... NODE_POINTEE:
        return evaluate_part(evaluator, node);
    case NODE_NOT: {
        struct operand operand = test(evaluator, node->left);
        return has_value(operand) ? truth(!operand.number.integer) : operand;
    }
    case NODE_AND:
    case NODE_OR:
        return evaluate_logic(evaluator, node);
    case NODE_CONTAINS ... NODE_AT_LEAST: {
        struct operand left = evaluate(evaluator, node->left);
        return compare_operands(evaluator, node, left, evaluate(evaluator, node->right));
    }
    default:
        return evaluate_arithmetic(evaluator, node);
    }
}

static struct outcome conclude(const struct evaluator *evaluator, struct operand operand)
{
    struct outcome outcome = {OUTCOME_COMPUTED, .is_inferred = evaluator->is_inferred};
    if (operand.kind == OPERAND_ABSENT) {
        outcome.kind = OUTCOME_ABSENT;
    } else if (operand.kind == OPERAND_UNKNOWN) {
        outcome.kind = OUTCOME_UNKNOWN;
        outcome.words = operand.why_unknown;
    } else if (operand.kind == OPERAND_OBJECT) {
        outcome.kind = OUTCOME_OBJECT;
        outcome.object = operand.object;
    } else {
        outcome.is_true =
            operand.number.is_float ? operand.number.real != 0 : operand.number.integer != 0;
    }
    return outcome;
}

struct outcome expression_test(struct expression *expression, const struct evaluation *evaluation)
{
    struct evaluator evaluator = {expression, evaluation, evaluation->context};
    return conclude(&evaluator, test(&evaluator, expression->root));
}

struct outcome expression_value(struct expression *expression, const struct evaluation *evaluation)
{
    struct evaluator evaluator = {expression, evaluation, evaluation->context};
    struct operand operand = evaluate(&evaluator, expression->root);
    if (operand.kind == OPERAND_LITERAL)
        operand = node_mistake(&evaluator, expression->root, "this names no variable");
    struct outcome outcome = conclude(&evaluator, operand);
    if (outcome.kind != OUTCOME_COMPUTED)
        return outcome;
    struct text *words = &expression->scratch[0];
    struct number number = operand.number;
    text_truncate(words, 0);
    if (operand.kind == OPERAND_TRUTH)
        text_append(words, outcome.is_true ? "true" : "false");
    else if (!number.is_float && number.integer >= INT64_MIN && number.integer <= INT64_MAX)
        text_format(words, "%" PRId64, (int64_t)number.integer);
    else
        text_format(words, number.is_float ? "%.15Lg" : "%.0Lf", real_of(number));
    outcome.words = words->chars;
    return outcome;
}
