import { byId, element } from "./dom.js";

const api = await (await fetch("openapi.json")).json();

const resolve = (schema) => api.components.schemas[schema?.$ref?.split("/").pop()] ?? schema;
const schemaOf = (body) => resolve(Object.values(body?.content ?? {})[0]?.schema);
const code = (text) => element("code", {}, text);
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// Every other piece between backticks is code.
const prose = (text = "") => text.split("`").map((each, i) => (i % 2 ? code(each) : each));

function typeOf(schema) {
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.map((each) => JSON.stringify(each)).join(" | ");
  if (schema.items) return `[${typeOf(schema.items)}]`;
  if (schema.$ref) return `{${Object.keys(resolve(schema).properties).join(", ")}}`;
  return schema.type;
}

function fields(title, schema) {
  if (!schema?.properties) return "";
  const rows = Object.entries(schema.properties).map(([name, field]) => {
    const required = title === "Request" && schema.required?.includes(name) ? "Required. " : "";
    return element(
      "tr",
      {},
      element("th", {}, code(name)),
      element("td", {}, code(typeOf(field))),
      element("td", {}, required, ...prose(field.description)),
    );
  });
  return element("table", {}, element("caption", {}, title), ...rows);
}

function example(path, method, route) {
  const body = schemaOf(route.requestBody)?.examples?.[0];
  if (method !== "get" && !body) return "";
  const lines = [`curl ${quoted(new URL(`.${path}`, location.href).href)}`];
  if (api.components.securitySchemes && (route.security || path === "/metrics")) {
    lines.push('-H "Authorization: Bearer $VERAGUARD_API_KEY"');
  }
  if (body) {
    const [type] = Object.keys(route.requestBody.content);
    lines.push(`-H 'Content-Type: ${type}'`, `-d ${quoted(JSON.stringify(body))}`);
  }
  return element("pre", {}, lines.join(" \\\n  "));
}

const { Failure, Problem } = api.components.schemas;
byId("needs-key").append(api.components.securitySchemes ? "This one does." : "This one needs no key.");
byId("errors").append(
  // FastAPI leaves nulls out of its examples.
  element("pre", {}, JSON.stringify({ error: { ...Failure.examples[0].error, param: null } }, null, 2)),
  fields("error", Problem),
);

for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, route] of Object.entries(methods)) {
    byId("routes").append(
      element(
        "section",
        { className: "card" },
        element("h2", {}, code(`${method.toUpperCase()} ${path}`)),
        element("p", {}, ...prose(route.description)),
        example(path, method, route),
        fields("Request", schemaOf(route.requestBody)),
        fields("Answer", schemaOf(route.responses[200])),
      ),
    );
  }
}
