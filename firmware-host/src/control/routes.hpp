#pragma once

#include "control/experiment.hpp"
#include "control/history.hpp"
#include "control/http_server.hpp"

namespace beadloop {

/// The routes of docs/control.md. Both must outlive the handler.
HttpServer::Handler routes_for(Experiment& experiment, const History& history);

}  // namespace beadloop
