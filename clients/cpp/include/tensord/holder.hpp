// This process's hold on a run.
#ifndef TENSORD_HOLDER_HPP
#define TENSORD_HOLDER_HPP

#include <exception>
#include <utility>

#include <tensord/client.hpp>

namespace tensord
{

// The run is running while this lives. It has failed if an exception unwinds this.
class holder
{
public:
    holder(const client &td, const std::string &run, const map &options = {})
        : handle_(detail::get<td_holder *>(td_client_hold, td.handle(), detail::c_text(run),
                                           options.views()))
    {
    }

    holder(const holder &) = delete;
    holder &operator=(const holder &) = delete;

    // It has no way to report a failure, as `finish` has.
    ~holder()
    {
        td_error unreported;
        bool unwinds = std::uncaught_exceptions() > exceptions_;
        td_holder_finish(handle_, unwinds ? "exception" : nullptr, nullptr, &unreported);
    }

    // Both flush first, and do nothing once it has finished. The second makes the run failed.
    void finish()
    {
        detail::check(td_holder_finish, std::exchange(handle_, nullptr), nullptr, nullptr);
    }

    void finish(const std::string &type, const std::string &message = {})
    {
        detail::check(td_holder_finish, std::exchange(handle_, nullptr), type.c_str(),
                      message.c_str());
    }

private:
    td_holder *handle_;
    int exceptions_ = std::uncaught_exceptions();
};

} // namespace tensord

#endif
