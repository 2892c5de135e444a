"use strict";
// Requests go to wherever this page came from, which holds behind any path prefix.
fetch("openapi.json")
  .then((response) => response.json())
  .then((spec) => {
    const servers = [{ url: new URL("../..", location).href.replace(/\/$/, "") }];
    SwaggerUIBundle({ spec: { ...spec, servers }, dom_id: "#docs", validatorUrl: null });
  });
