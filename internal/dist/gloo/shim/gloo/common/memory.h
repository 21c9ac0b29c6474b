// Debian's libgloo-dev lacks this header, which transport/tcp/pair.h includes. The compiler takes this one only
// where the real one is missing. The shim makes no pair itself, and every member that it uses comes before the
// first that holds one of these types, so their sizes do not matter.
#pragma once

namespace gloo {

template <typename T>
class NonOwningPtr;

template <typename T>
class WeakNonOwningPtr {};

}  // namespace gloo
