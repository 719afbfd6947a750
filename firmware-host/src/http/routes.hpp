#pragma once

#include "engine/live/experiment.hpp"
#include "engine/live/history.hpp"
#include "http/http_server.hpp"

namespace beadloop {

/// The routes of docs/control.md. Both must outlive the handler.
HttpServer::Handler routes_for(Experiment& experiment, const History& history);

}  // namespace beadloop
