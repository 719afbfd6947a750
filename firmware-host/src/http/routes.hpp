#pragma once

#include "http/call.hpp"

namespace beadloop {

/// The routes, the page and the manual. Both must outlive it.
HttpServer::Handler routes_for(Experiment& experiment, const Traces& traces);

}  // namespace beadloop
