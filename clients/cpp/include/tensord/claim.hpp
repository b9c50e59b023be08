#ifndef TENSORD_CLAIM_HPP
#define TENSORD_CLAIM_HPP

#include <tensord/reply.hpp>

namespace tensord
{

// Rows that client::claim has borrowed. Unless they are confirmed, its destructor gives them back.
class claimed
{
public:
    claimed(claimed &&) noexcept = default;
    claimed &operator=(claimed &&) = delete;
    ~claimed()
    {
        td_error ignored;
        if (owner_.get() && number_ != 0) {
            td_client_unclaim(owner_.get(), name_.c_str(), number_, nullptr, nullptr, &ignored);
        }
    }

    tensor rows() const
    {
        return lent_["rows"].as_tensor();
    }
    tensor positions() const
    {
        return lent_["positions"].as_tensor();
    }
    tensor deliveries() const
    {
        return lent_["deliveries"].as_tensor();
    }

    // Throws TD_ERR_NOT_FOUND if the claim is void. It may be called once.
    std::int64_t confirm()
    {
        auto owner = std::move(owner_);
        return detail::get<std::int64_t>(td_client_confirm, owner.required(), name_.c_str(),
                                         number_, nullptr);
    }

private:
    friend class client;

    // Takes over the claim, and one reference to its reply.
    claimed(td_client *owner, std::string name, std::int64_t number, td_reply *lent) noexcept
        : owner_(td_client_retain(owner)), name_(std::move(name)), number_(number), lent_(lent)
    {
    }

    detail::reference<td_client, td_client_retain, td_client_release> owner_;
    std::string name_;
    std::int64_t number_;
    reply lent_;
};

} // namespace tensord

#endif
