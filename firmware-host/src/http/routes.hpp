#pragma once

#include "http/call.hpp"

namespace beadloop {

/// The routes of docs/control.md, and the page. Both must outlive it.
HttpServer::Handler routes_for(Experiment& experiment, const Traces& traces);

}  // namespace beadloop
