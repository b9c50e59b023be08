/* Each method has its row and its handlers, and they agree. */
#include "daemon/methods/methods.h"
#include "support/suite.h"

START_TEST(a_method_is_described_and_handled)
{
    const td_method *method = &td_methods[_i];
    const td_handlers *handlers = &td_method_handlers[_i];
    ck_assert_msg(method->name.data, "method %d has no row in protocol/methods.c", _i);
    const char *name = method->name.data;
    ck_assert_ptr_eq(td_method_find(method->name), method);
    ck_assert_msg(handlers->prepare || handlers->answer, "%s has no row in methods/table.c", name);
    ck_assert_msg(handlers->answer || method->result == TD_GIVES_NIL, "%s gives no result", name);
    ck_assert_msg(method->options[TD_METHOD_OPTIONS_MAX] == TD_NO_OPTION, "%s has too many options",
                  name);

    bool changes = method->flags & TD_CHANGES_DATA, consumes = method->flags & TD_CONSUMES;
    bool numbered = method->resend == TD_RESEND_NUMBERED;
    bool has_timeout = td_option_find(td_str_from("timeout"), method->options);
    ck_assert_msg(!handlers->prepare || changes, "%s prepares a change, but does not say so", name);
    ck_assert_msg((handlers->prepare != NULL) == (numbered || consumes), "%s would not count once",
                  name);
    ck_assert_msg(!changes || method->resend != TD_RESEND_FREELY, "%s could count twice", name);
    ck_assert_msg(!consumes || method->resend == TD_RESEND_NEVER, "%s could lose rows", name);
    ck_assert_msg(changes || !(method->flags & (TD_ONLY_REMOVES | TD_STORES_ROWS | TD_PAGED_WRITE)),
                  "%s has the flags of a write", name);
    ck_assert_msg(has_timeout == ((method->flags & (TD_WAITS | TD_MAY_WAIT)) != 0),
                  "%s must wait if it has a timeout, and only then", name);

    bool names = method->arguments[0].type == TD_AS_NAME;
    bool on_name = method->needs >= TD_NEEDS_ADMIN && method->needs <= TD_NEEDS_READ;
    ck_assert_msg(names == on_name || method->needs == TD_NEEDS_ADMIN_OF_ALL,
                  "%s must need a right on a name if it takes one, and only then", name);
    ck_assert_msg(!handlers->prepare || method->needs <= TD_NEEDS_WRITE,
                  "%s changes data without the right to write", name);
}
END_TEST

START_TEST(every_option_belongs_to_a_method_and_is_read_as_itself)
{
    td_option option = (td_option)_i;
    td_str name = td_str_from(td_option_name(option));
    size_t users = 0;
    for (size_t i = 0; i < TD_METHOD_COUNT; i++) {
        td_option found = td_option_find(name, td_methods[i].options);
        ck_assert(found == option || found == TD_NO_OPTION);
        users += found == option;
    }
    ck_assert_msg(users > 0, "no method has the option %s", name.data);
}
END_TEST

START_TEST(a_method_that_a_client_does_not_know_is_never_sent_again)
{
    ck_assert(td_method_find_or_guess(td_str_from("pop"))->resend == TD_RESEND_NEVER);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, a_method_is_described_and_handled, 0, TD_METHOD_COUNT);
    tcase_add_loop_test(tc, every_option_belongs_to_a_method_and_is_read_as_itself,
                        TD_NO_OPTION + 1, TD_OPTION_COUNT);
    tcase_add_test(tc, a_method_that_a_client_does_not_know_is_never_sent_again);
}
