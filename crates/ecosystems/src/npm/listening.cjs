// Loaded into a project's entry point. A server that has begun to listen has started, and can stop.
"use strict";

const { writeSync } = require("fs");
const { Server } = require("net");
const { setTimeout } = require("timers");

const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  // Some crash just after, as they connect to their database.
  this.once("listening", () =>
    setTimeout(() => {
      writeSync(1, "\nnightmend: it listens\n");
      process.exit(0);
    }, 1000),
  );
  return listen.apply(this, arguments);
};
