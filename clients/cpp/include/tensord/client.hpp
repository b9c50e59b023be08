#ifndef TENSORD_CLIENT_HPP
#define TENSORD_CLIENT_HPP

#include <tensord/args.hpp>
#include <tensord/claim.hpp>

namespace tensord
{

struct taken {
    std::int64_t count;
    tensor value;
};

// Copies share one client, which any thread may use. Each method is its td_client_ namesake.
class client
{
public:
    // TENSORD_ADDRESS, else the default socket, where a daemon is started if need be.
    client() : client(map{})
    {
    }
    explicit client(const map &options) : client(connect(nullptr, options))
    {
    }
    explicit client(const std::string &address, const map &options = {})
        : client(connect(detail::c_text(address), options))
    {
    }

    // Takes over one reference.
    explicit client(td_client *handle) noexcept : handle_(handle)
    {
    }

    td_client *handle() const noexcept
    {
        return handle_.get();
    }
    std::string address() const
    {
        return td_client_address(held());
    }

    // The last copy's destructor closes too, but cannot throw for a refused no-wait write.
    void close() const
    {
        detail::check(td_client_close, held());
    }

    // ---- Buffers ----

    reply create(const std::string &name, const spec &row = {}, const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_create, held(), detail::c_text(name),
                                             row.handle(), options.views()));
    }

    std::int64_t append(const std::string &name, const tensor &row, const map &options = {}) const
    {
        return detail::get<std::int64_t>(td_client_append, held(), detail::c_text(name),
                                         row.handle(), options.views());
    }

    std::int64_t extend(const std::string &name, const tensor &rows, const map &options = {}) const
    {
        return detail::get<std::int64_t>(td_client_extend, held(), detail::c_text(name),
                                         rows.handle(), options.views());
    }

    tensor values(const std::string &name, const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_values, held(), detail::c_text(name),
                                               options.views()));
    }

    reply shape(const std::string &name, const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_shape, held(), detail::c_text(name),
                                             options.views()));
    }

    reply set_shape(const std::string &name, const dims &row, const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_set_shape, held(), detail::c_text(name),
                                             static_cast<int>(row.size()), row.data(),
                                             options.views()));
    }

    reply info(const std::string &name, const map &options = {}) const
    {
        return reply(
            detail::get<td_reply *>(td_client_info, held(), detail::c_text(name), options.views()));
    }

    reply set_attrs(const std::string &name, const map &attrs, const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_set_attrs, held(), detail::c_text(name),
                                             attrs.views(), options.views()));
    }

    // 0 lifts the cap. Returns how many rows gave way.
    std::int64_t set_max_rows(const std::string &name, std::int64_t max_rows,
                              const map &options = {}) const
    {
        return detail::get<std::int64_t>(td_client_set_max_rows, held(), detail::c_text(name),
                                         max_rows, options.views());
    }

    // It is deleted so many seconds after its last write. 0 lifts that.
    void set_ttl(const std::string &name, double seconds, const map &options = {}) const
    {
        detail::check(td_client_set_ttl, held(), detail::c_text(name), seconds, options.views());
    }

    reply list(const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_list, held(), options.views()));
    }

    tensor drain(const std::string &name, const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_drain, held(), detail::c_text(name),
                                               options.views()));
    }

    claimed claim(const std::string &name, const map &options = {}) const
    {
        std::string kept = name; // whose copying may throw, and so comes first
        std::int64_t number = 0;
        auto *lent = detail::get<td_reply *>(td_client_claim, held(), detail::c_text(name),
                                             options.views(), &number);
        return {held(), std::move(kept), number, lent};
    }

    // The wire's `delete`.
    bool remove(const std::string &name, const map &options = {}) const
    {
        return detail::get<bool>(td_client_delete, held(), detail::c_text(name), options.views());
    }

    void rename(const std::string &name, const std::string &new_name, const map &options = {}) const
    {
        detail::check(td_client_rename, held(), detail::c_text(name), detail::c_text(new_name),
                      options.views());
    }

    reply pin(const std::string &name, const map &options = {}) const
    {
        return reply(
            detail::get<td_reply *>(td_client_pin, held(), detail::c_text(name), options.views()));
    }

    bool unpin(std::int64_t view, const map &options = {}) const
    {
        return detail::get<bool>(td_client_unpin, held(), view, options.views());
    }

    // ---- Queries ----

    tensor gather(const std::string &name, const std::vector<std::int64_t> &indices,
                  const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_gather, held(), detail::c_text(name),
                                               indices.data(), indices.size(), options.views()));
    }

    tensor sample(const std::string &name, std::int64_t count, const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_sample, held(), detail::c_text(name),
                                               count, options.views()));
    }

    void set_priorities(const std::string &name, const std::vector<std::int64_t> &positions,
                        const std::vector<double> &priorities, const map &options = {}) const
    {
        detail::check_element_count({static_cast<std::int64_t>(positions.size())},
                                    priorities.size());
        detail::check(td_client_set_priorities, held(), detail::c_text(name), positions.data(),
                      priorities.data(), positions.size(), options.views());
    }

    tensor priorities(const std::string &name, const std::vector<std::int64_t> &positions,
                      const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_priorities, held(), detail::c_text(name),
                                               positions.data(), positions.size(),
                                               options.views()));
    }

    tensor reduce(const std::string &name, const std::string &op, const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_reduce, held(), detail::c_text(name),
                                               detail::c_text(op), options.views()));
    }

    tensor histogram(const std::string &name, const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_histogram, held(), detail::c_text(name),
                                               options.views()));
    }

    reply tail(const std::string &name, std::int64_t position, const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_tail, held(), detail::c_text(name), position,
                                             options.views()));
    }

    reply changes(const reply &cursor = {}, const map &options = {}) const
    {
        return reply(
            detail::get<td_reply *>(td_client_changes, held(), cursor.item(), options.views()));
    }

    // ---- Accumulators ----

    std::int64_t accumulate(const std::string &name, const tensor &value,
                            const map &options = {}) const
    {
        return detail::get<std::int64_t>(td_client_accumulate, held(), detail::c_text(name),
                                         value.handle(), options.views());
    }

    taken take(const std::string &name, const map &options = {}) const
    {
        std::int64_t count = 0;
        tensor value(detail::get<td_tensor *>(td_client_take, held(), detail::c_text(name),
                                              options.views(), &count));
        return {count, std::move(value)};
    }

    // ---- Collectives ----

    tensor allreduce(const std::string &name, const tensor &value, std::int64_t parties,
                     const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_allreduce, held(), detail::c_text(name),
                                               value.handle(), parties, options.views()));
    }

    void barrier(const std::string &name, std::int64_t parties, const map &options = {}) const
    {
        detail::check(td_client_barrier, held(), detail::c_text(name), parties, options.views());
    }

    // All parties but one give an empty tensor: {}.
    tensor broadcast(const std::string &name, const tensor &value, std::int64_t parties,
                     const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_broadcast, held(), detail::c_text(name),
                                               value.handle(), parties, options.views()));
    }

    tensor allgather(const std::string &name, const tensor &rows, std::int64_t parties,
                     const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_allgather, held(), detail::c_text(name),
                                               rows.handle(), parties, options.views()));
    }

    // ---- Metrics ----

    void log(const std::string &run, const map &metrics, const map &options = {}) const
    {
        detail::check(td_client_log, held(), detail::c_text(run), metrics.views(), options.views());
    }

    std::int64_t log_rows(const std::string &run, const std::string &key, const tensor &rows,
                          const map &options = {}) const
    {
        return detail::get<std::int64_t>(td_client_log_rows, held(), detail::c_text(run),
                                         detail::c_text(key), rows.handle(), options.views());
    }

    tensor series(const std::string &name, const map &options = {}) const
    {
        return tensor(detail::get<td_tensor *>(td_client_series, held(), detail::c_text(name),
                                               options.views()));
    }

    reply set_run(const std::string &run, const map &attrs, const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_set_run, held(), detail::c_text(run),
                                             attrs.views(), options.views()));
    }

    reply runs(const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_runs, held(), options.views()));
    }

    std::int64_t rewind(const std::string &run, std::int64_t step, const map &options = {}) const
    {
        return detail::get<std::int64_t>(td_client_rewind, held(), detail::c_text(run), step,
                                         options.views());
    }

    bool delete_run(const std::string &run, const map &options = {}) const
    {
        return detail::get<bool>(td_client_delete_run, held(), detail::c_text(run),
                                 options.views());
    }

    // As set_ttl, but a run stays for as long as it is held.
    void set_run_ttl(const std::string &run, double seconds, const map &options = {}) const
    {
        detail::check(td_client_set_run_ttl, held(), detail::c_text(run), seconds, options.views());
    }

    void rename_run(const std::string &run, const std::string &new_name,
                    const map &options = {}) const
    {
        detail::check(td_client_rename_run, held(), detail::c_text(run), detail::c_text(new_name),
                      options.views());
    }

    // ---- The server ----

    reply hello(const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_hello, held(), options.views()));
    }

    void flush(const map &options = {}) const
    {
        detail::check(td_client_flush, held(), options.views());
    }

    reply stats(const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_stats, held(), options.views()));
    }

    reply clients(const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_clients, held(), options.views()));
    }

    reply slow(const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_slow, held(), options.views()));
    }

    void shutdown(const map &options = {}) const
    {
        detail::check(td_client_shutdown, held(), options.views());
    }

    // Any method.
    reply call(const std::string &method, const tensord::list &arguments = {},
               const map &options = {}) const
    {
        return reply(detail::get<td_reply *>(td_client_call, held(), detail::c_text(method),
                                             arguments.views(), options.views()));
    }

    // ---- No-wait writes ----

    void call_nowait(const std::string &method, const tensord::list &arguments = {},
                     const map &options = {}) const
    {
        detail::check(td_client_call_nowait, held(), detail::c_text(method), arguments.views(),
                      options.views());
    }

    void append_nowait(const std::string &name, const tensor &row, const map &options = {}) const
    {
        detail::check(td_client_append_nowait, held(), detail::c_text(name), row.handle(),
                      options.views());
    }

    void extend_nowait(const std::string &name, const tensor &rows, const map &options = {}) const
    {
        detail::check(td_client_extend_nowait, held(), detail::c_text(name), rows.handle(),
                      options.views());
    }

    void accumulate_nowait(const std::string &name, const tensor &value,
                           const map &options = {}) const
    {
        detail::check(td_client_accumulate_nowait, held(), detail::c_text(name), value.handle(),
                      options.views());
    }

    void log_nowait(const std::string &run, const map &metrics, const map &options = {}) const
    {
        detail::check(td_client_log_nowait, held(), detail::c_text(run), metrics.views(),
                      options.views());
    }

private:
    static td_client *connect(const char *address, const map &options)
    {
        return detail::get<td_client *>(td_client_connect, address, options.views());
    }

    td_client *held() const
    {
        return handle_.required();
    }

    detail::reference<td_client, td_client_retain, td_client_release> handle_;
};

} // namespace tensord

#endif
