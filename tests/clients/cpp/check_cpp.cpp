#include <array>
#include <cstring>
#include <future>
#include <tensord.hpp>

// Last, because its macro `fail` breaks the standard streams.
#include <check.h>

using ints = std::vector<std::int64_t>;
using floats = std::vector<float>;
using strings = std::vector<std::string>;
using tensord::tensor;

#define expect(...) ck_assert_msg((__VA_ARGS__), "%s", #__VA_ARGS__)

template <class Action>
static bool throws(td_code code, const char *says, Action action)
{
    try {
        action();
    } catch (const tensord::error &failure) {
        return failure.code() == code && std::strstr(failure.what(), says);
    }
    return false;
}

START_TEST(tensors_come_from_vectors_lists_scalars_and_strings)
{
    tensor square(floats{1, 2, 3, 4}, {2, 2});
    expect(square.dtype() == TD_FLOAT32 && square.get_data<float>() == floats{1, 2, 3, 4});
    expect(square.shape().get_data<std::int64_t>() == ints{2, 2});
    expect(square.device() == "local" && square.device(true) == "local");
    tensor list = {1, 2, 3};
    expect(list.dtype() == TD_INT32 && list.dims() == ints{3});
    expect(tensor({1.0, 2.0}, {2, 1}).dims() == ints{2, 1});
    expect(tensor(2.5).dims().empty() && tensor(2.5).get_data<double>()[0] == 2.5);
    expect(tensor(2.5).shape().dims() == ints{0});
    expect(tensor(7LL).dtype() == TD_INT64 && tensor(std::uint8_t{7}).dtype() == TD_UINT8);
    expect(tensor({true, false}).get_data<bool>() == std::vector<bool>{true, false});
    expect(tensor("hi").dims().empty() && tensor("hi").get_data<std::string>() == strings{"hi"});
    expect(tensor(std::string("a\0b", 3)).get_data<std::string>()[0].size() == 3);
    expect(tensor({"a", "bc"}).get_data<std::string>() == strings{"a", "bc"});
    expect(tensor::bytes({"\xff"}, {}).dtype() == TD_BYTES);
    expect(tensor(tensord::bfloat16{0x3fc0}).data<tensord::bfloat16>()->bits == 0x3fc0);
    expect(tensor(std::complex<float>(1, 2)).dtype() == TD_COMPLEX64);
}
END_TEST

START_TEST(copies_share_one_payload)
{
    tensor empty, first = {1.0F, 2.0F};
    expect(!empty && empty.handle() == nullptr);
    empty = first;
    tensor wrapped(td_tensor_retain(first.handle())),
        crossed = tensor::from_dlpack(first.to_dlpack());
    crossed = tensor::from_dlpack_versioned(crossed.to_dlpack_versioned());
    const float *data = first.data<float>();
    first = tensor();
    expect(empty.data<float>() == data && wrapped.data<float>() == data &&
           crossed.data<float>() == data && data[1] == 2);
}
END_TEST

START_TEST(misuse_throws)
{
    tensor numbers = {1.0F, 2.0F}, record = tensor::record({{"x", numbers}});
    expect(throws(TD_ERR_DTYPE, "asked for int32, but the tensor is float32",
                  [&] { numbers.get_data<int>(); }));
    expect(throws(TD_ERR_DTYPE, "asked for string", [&] { numbers.get_data<std::string>(); }));
    expect(throws(TD_ERR_DTYPE, "a tuple or record", [&] { record.get_data<float>(); }));
    expect(throws(TD_ERR_SHAPE, "[2, 2] does not hold 3", [] { tensor(floats{1, 2, 3}, {2, 2}); }));
    expect(throws(TD_ERR_INVALID, "empty", [] { tensor().dtype(); }));
    expect(throws(TD_ERR_INVALID, "no shape", [&] { record.shape(); }));
    expect(throws(TD_ERR_NOT_FOUND, "\"y\"", [&] { record["y"]; }));
    expect(throws(TD_ERR_RANGE, "splits", [&] { numbers.splits(); }));
    expect(throws(TD_ERR_INVALID, "end at 2", [&] { tensor::ragged(numbers, {0, 1}); }));
    tensord::client td;
    expect(throws(TD_ERR_NOT_FOUND, "missing", [&] { td.values("missing"); }));
    expect(throws(TD_ERR_INVALID, "NUL", [&] { td.remove(std::string("m\0x", 3)); }));
    expect(throws(TD_ERR_DTYPE, "not text", [&] { td.stats()["buffers"].as_string(); }));
    expect(throws(TD_ERR_NOT_FOUND, "colour", [&] { td.stats()["colour"]; }));
    expect(td.clients()[0].contains("who") && td.slow().contains("turns"));
    td.append_nowait("missing", 1, {{"create", false}});
    expect(throws(TD_ERR_NOT_FOUND, "no-wait", [&] { td.close(); }));
}
END_TEST

START_TEST(rows_go_to_the_daemon_and_back)
{
    tensord::client td(tensord::client().address(), {{"retry", 5}});
    expect(td.append("m", tensor(floats{1, 2, 3, 4}, {2, 2})) == 1);
    td.extend_nowait("m", td.values("m"));
    tensor all = td.values("m");
    expect(all.dims() == ints{2, 2, 2} &&
           td.shape("m").as_tensor().get_data<std::int64_t>() == all.dims());
    expect(all.device() == td.address() && all.device(true) == "local");
    expect(td.reduce("m", "sum", {{"axis", "all"}}).get_data<float>() == floats{20});
    expect(td.gather("m", {-1}).dims() == ints{1, 2, 2});
    expect(td.gather("m", {0}, {{"window", tensord::list{-3, 2}}, {"edge", "zero"}}).dims() ==
           ints{1, 5, 2, 2});
    td.set_priorities("m", {0, 1}, {0, 1});
    expect(td.priorities("m", {1, 0}).get_data<double>() == std::vector<double>{1, 0});
    expect(td.set_max_rows("m", 9) == 0 && td.info("m")["max_rows"].as_int() == 9);
    td.set_ttl("m", 1e6);
    expect(td.info("m")["settings"]["ttl"].as_double() == 1e6);
    expect(td.sample("m", 1, {{"prioritized", true}})["positions"].get_data<std::int64_t>() ==
           ints{1});
    expect(td.histogram("m", {{"bins", 2}, {"range", tensord::list{0, 10}}})["counts"]
               .get_data<std::int64_t>() == ints{8, 0});
    tensord::reply seen = td.changes();
    expect(td.drain("m", {{"limit", 1}}).dims()[0] == 1 && td.tail("m", 0)["first"].as_int() == 1);
    expect(td.changes(seen["cursor"])["changed"][0].as_string() == "m");
    expect(td.list({{"pattern", "m"}}).size() == 1 && td.call("info", {"m"})["op"].is_nil());
    expect(td.remove("m") && !td.remove("m"));
    td.extend("big", floats(1 << 20, 0.5F));
    tensor big = td.values("big");
    td.close();
    expect(big.device(true) == "shared" && big.data<float>()[(1 << 20) - 1] == 0.5F);
}
END_TEST

START_TEST(records_specs_and_attrs)
{
    using tensord::spec;
    tensord::client td;
    spec text = spec::record({{"tokens", spec(TD_INT32, {"T"})},
                              {"pair", spec::tuple({spec(TD_STRING, {}), TD_FLOAT32})}});
    td.create("text", text,
              {{"attrs", tensord::map{{"lr", 0.5}, {"tags", tensord::list{"a", nullptr}}}}});
    td.append("text", tensor::record({{"tokens", {1, 2}}, {"pair", tensor::tuple({"x", 1.5})}}));
    td.append("text", tensor::record({{"tokens", {3}}, {"pair", tensor::tuple({"y", 2.5})}}));
    tensor rows = td.values("text");
    expect(rows.names() == strings{"tokens", "pair"} && rows["tokens"].splits() == ints{0, 2, 3});
    expect(rows["pair"].member(0).get_data<std::string>() == strings{"x", "y"});
    expect(td.set_attrs("text", {{"done", true}})["done"].as_bool());
    tensord::reply info = td.info("text");
    expect(info["attrs"]["lr"].as_double() == 0.5 && info["attrs"]["tags"][1].is_nil());
    td.create("twin", info["spec"].as_spec());
    expect(td.extend("twin", rows) == 2);
    td.extend("ragged", tensor::ragged({1, 2, 3}, {0, 0, 3}));
    expect(td.values("ragged").dims() == ints{2, TD_RAGGED});
    td.create("open");
    expect(td.set_shape("open", {4})[1].as_int() == 4);
}
END_TEST

START_TEST(accumulators_metrics_and_loops)
{
    tensord::client td;
    td.accumulate_nowait("sum", {1.0, 2.0});
    expect(td.accumulate("sum", {3.0, 4.0}) == 2);
    auto [count, value] = td.take("sum");
    expect(count == 2 && value.get_data<double>() == std::vector<double>{4, 6});
    td.accumulate("sum", {0.0, 0.0});
    td.accumulate("sum", {1.0, 2.0}, {{"indices", tensord::tensor(ints{1, -1})}});
    expect(td.values("sum").get_data<double>() == std::vector<double>{0, 3});
    td.accumulate("waits", {7.0, 1.0, 3.0}, {{"op", "quantiles"}});
    expect(td.reduce("waits", "quantile", {{"q", 0.5}}).get_data<double>()[0] == 3);

    td.log("run", {{"loss", 3}, {"eval", tensord::map{{"acc", 0.5}}}});
    td.log_nowait("run", {{"loss", 2}}, {{"step", 5}});
    tensord::logger log(td, "run", {"loss"});
    log.log_nowait({1});
    expect(throws(TD_ERR_SHAPE, "expected 1 values, got 2", [&] { log.log_nowait({1, 2}); }));
    expect(td.series("run/loss")["x"].get_data<std::int64_t>() == ints{0, 5, 6});
    expect(td.log_rows("run", "copy", td.values("run/loss")) == 3);
    expect(td.set_run("run", {{"seed", 1}}).key(0).as_string() == "seed");
    expect(td.runs({{"where", "seed=1"}, {"order", "-loss"}})[0]["name"].as_string() == "run");
    expect(td.runs()[0]["metrics"].contains("eval/acc") && td.rewind("run", 6) == 2 &&
           td.delete_run("run"));

    tensord::appender<float> points(td, "points", {2});
    points.append_nowait({1, 2});
    points.append_nowait(std::array<float, 2>{3, 4});
    td.call_nowait("append", {"points", tensord::list{5, 6}});
    expect(points.append(floats{7, 8}) == 4);
    expect(throws(TD_ERR_SHAPE, "[2] does not hold 1", [&] { points.append({1}); }));
    td.flush();
    expect(td.values("points").get_data<float>() == floats{1, 2, 3, 4, 5, 6, 7, 8});
}
END_TEST

template <class Action>
static tensord::error failure_of(Action action)
{
    try {
        action();
    } catch (const tensord::error &failure) {
        return failure;
    }
    return {TD_OK, "it did not throw"};
}

START_TEST(errors_have_data_and_clients_a_deadline)
{
    expect(
        throws(TD_ERR_INVALID, "deadline", [] { tensord::client(tensord::map{{"deadline", 0}}); }));
    tensord::client td(tensord::map{{"deadline", 60}});
    tensord::error failure = failure_of([&] { td.stats({{"colour", 1}}); });
    expect(failure.text("option") == "colour" && failure.number("unknown") == 1);
    expect(!failure.number("option") && !failure.text("limit"));
    expect(!tensord::error(TD_ERR_IO, "made by hand").number("count"));
}
END_TEST

START_TEST(a_view_outlives_its_buffer)
{
    tensord::client td;
    td.extend("pinned", tensor(ints{1, 2, 3}, {3}));
    std::int64_t view = td.pin("pinned")["view"].as_int();
    td.remove("pinned");
    expect(td.values("pinned", {{"view", view}, {"start", 1}}).get_data<std::int64_t>() ==
           ints{2, 3});
    expect(td.unpin(view) && !td.unpin(view));
}
END_TEST

START_TEST(a_holder_tells_how_its_run_ended)
{
    tensord::client td;
    auto status = [&](const char *run) {
        return td.runs({{"pattern", run}})[0]["status"].as_string();
    };
    try {
        tensord::holder held(td, "held");
        expect(status("held") == "running");
        throw std::exception();
    } catch (const std::exception &) {
        expect(status("held") == "failed");
    }
    tensord::holder again(td, "held", {{"worker", 1}});
    td.log("held", {{"a", 1}});
    again.finish();
    td.rename("held/a", "held/b");
    td.rename_run("held", "moved");
    td.set_run_ttl("moved", 1e6);
    expect(td.runs({{"pattern", "moved"}})[0]["ttl"].as_double() == 1e6);
    expect(status("moved") == "finished" && td.remove("moved/b"));

    tensord::holder failing(td, "moved");
    failing.finish("Diverged", "the loss is NaN");
    expect(status("moved") == "failed" && td.delete_run("moved"));
}
END_TEST

START_TEST(a_claim_is_confirmed_or_given_back)
{
    tensord::client td;
    td.create("queue", {}, {{"max_rows", 3}, {"on_full", "wait"}});
    td.extend("queue", tensor(ints{1, 2, 3}, {3}));
    td.append_nowait("queue", tensor(ints{4}, {}));
    expect(throws(TD_ERR_FULL, "no room", [&] { td.flush(); }));
    expect(td.claim("queue", {{"limit", 1}}).rows().get_data<std::int64_t>() == ints{1});
    tensord::claimed first = td.claim("queue", {{"limit", 2}});
    tensord::claimed moved = std::move(first);
    expect(moved.positions().get_data<std::int64_t>() == ints{0, 1});
    expect(moved.deliveries().get_data<std::int64_t>() == ints{2, 1} && moved.confirm() == 2);
    expect(td.drain("queue", {{"min_rows", 1}}).get_data<std::int64_t>() == ints{3});
}
END_TEST

START_TEST(a_solvers_own_array_is_sent_where_it_lies)
{
    tensord::client td;
    floats field = {1, 2, 3, 4, 5, 6};
    tensor rows = tensor::view(field, {2, 3}), columns = tensor::view(field.data(), {2, 3}, {0, 1});
    expect(rows.data<float>() == field.data() && tensor::view(field).dims() == ints{6});
    td.append_nowait("field", rows);
    field[0] = 7;
    td.append("field", columns);
    expect(td.values("field").get_data<float>() == floats{1, 2, 3, 4, 5, 6, 7, 3, 5, 2, 4, 6});
    expect(throws(TD_ERR_SHAPE, "6 elements", [&] { tensor::view(field, {2, 2}); }));
    expect(throws(TD_ERR_INVALID, "layout", [&] { tensor::view(field, {2, 3}, {0}); }));
}
END_TEST

START_TEST(two_threads_meet_and_share)
{
    tensord::client td;
    floats weights(1 << 19, 0.5F);
    auto party = [&](int rank) {
        td.barrier("start", 2);
        tensor shared = td.broadcast("weights", rank == 0 ? tensor::view(weights) : tensor(), 2);
        tensor all = td.allgather("ids", ints(rank + 1, rank), 2, {{"rank", rank}});
        return shared.device(true) == "shared" && shared.get_data<float>() == weights &&
               all.get_data<std::int64_t>() == ints{0, 1, 1};
    };
    auto other = std::async(std::launch::async, party, 1);
    expect(party(0) && other.get());
    expect(throws(TD_ERR_INVALID, "none did", [&] { td.broadcast("weights", {}, 1); }));
}
END_TEST

int main()
{
    TCase *tc = tcase_create("core");
    tcase_set_timeout(tc, 120);
    for (const TTest *test :
         {tensors_come_from_vectors_lists_scalars_and_strings, copies_share_one_payload,
          misuse_throws, rows_go_to_the_daemon_and_back, records_specs_and_attrs,
          accumulators_metrics_and_loops, errors_have_data_and_clients_a_deadline,
          a_view_outlives_its_buffer, a_holder_tells_how_its_run_ended,
          a_claim_is_confirmed_or_given_back, a_solvers_own_array_is_sent_where_it_lies,
          two_threads_meet_and_share}) {
        tcase_add_test(tc, test);
    }
    Suite *suite = suite_create("tensord.hpp");
    suite_add_tcase(suite, tc);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
