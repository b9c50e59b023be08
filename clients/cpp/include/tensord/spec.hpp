#ifndef TENSORD_SPEC_HPP
#define TENSORD_SPEC_HPP

#include <tensord/tensor.hpp>

namespace tensord
{

// A length, TD_RAGGED, or the name of a ragged dimension.
struct dim {
    template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
    dim(T size) : length(static_cast<std::int64_t>(size))
    {
    }
    dim(const char *label) : name(label)
    {
    }
    dim(std::string label) : name(std::move(label))
    {
    }

    std::int64_t length = TD_RAGGED;
    std::string name; // empty if it has none
};

// What one row of a buffer is.
class spec
{
public:
    // With no shape, or no dtype either, the first row settles it.
    spec() : spec(TD_DTYPE_UNKNOWN)
    {
    }
    spec(td_dtype dtype)
        : spec(detail::get<td_row_spec *>(td_row_spec_new, dtype, TD_UNKNOWN_RANK, nullptr, nullptr,
                                          nullptr))
    {
    }

    // `layout` lists the dimensions from minor to major.
    spec(td_dtype dtype, const std::vector<dim> &shape,
         const std::vector<std::uint8_t> &layout = {})
        : spec(make(dtype, shape, layout))
    {
    }

    // Takes over one reference.
    explicit spec(td_row_spec *handle) noexcept : handle_(handle)
    {
    }

    static spec tuple(const std::vector<spec> &members)
    {
        detail::members<td_row_spec> parts(members);
        return spec(detail::get<td_row_spec *>(td_row_spec_new_tuple, members.size(),
                                               parts.handles.data()));
    }

    static spec record(const std::vector<std::pair<std::string, spec>> &members)
    {
        detail::members<td_row_spec> parts(members);
        return spec(detail::get<td_row_spec *>(td_row_spec_new_record, members.size(),
                                               parts.names.data(), parts.handles.data()));
    }

    // Borrowed. The td_row_spec functions read it.
    td_row_spec *handle() const noexcept
    {
        return handle_.get();
    }

private:
    static td_row_spec *make(td_dtype dtype, const std::vector<dim> &shape,
                             const std::vector<std::uint8_t> &layout)
    {
        if (!layout.empty() && layout.size() != shape.size()) {
            throw error(TD_ERR_INVALID, "a layout must list each dimension once");
        }
        dims lengths;
        std::vector<const char *> names;
        for (const dim &each : shape) {
            lengths.push_back(each.length);
            names.push_back(each.name.empty() ? nullptr : detail::c_text(each.name));
        }
        return detail::get<td_row_spec *>(td_row_spec_new, dtype, static_cast<int>(shape.size()),
                                          lengths.data(), names.data(),
                                          layout.empty() ? nullptr : layout.data());
    }

    detail::reference<td_row_spec, td_row_spec_retain, td_row_spec_release> handle_;
};

} // namespace tensord

#endif
