// The host calls `register` several times in one process, and while it installs the plugin:
// so nothing here starts a process or remembers an earlier call.

import { registerCompanions } from "./companions.js";
import { TOOLS } from "./definitions.js";
import { Link } from "./link.js";
import { registerTool } from "./register-tool.js";

export default {
  id: "pondpool",
  name: "pondpool",

  /** @param {import("./host.js").Api} api */
  register(api) {
    const link = new Link(api);
    api.registerService({ id: "pondpool", start: () => link.start(), stop: () => link.stop() });
    for (const definition of TOOLS) registerTool(api, link, definition);
    registerCompanions(api, link);
  },
};
