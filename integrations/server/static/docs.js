const api = await (await fetch("openapi.json")).json();

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const resolve = (schema) => api.components.schemas[schema?.$ref?.split("/").pop()] ?? schema;
const schemaOf = (body) => resolve(Object.values(body?.content ?? {})[0]?.schema);

// Every other piece between backticks is code.
const prose = (text = "") => text.split("`").map((each, i) => (i % 2 ? element("code", each) : each));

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
      element("th", element("code", name)),
      element("td", element("code", typeOf(field))),
      element("td", required, ...prose(field.description)),
    );
  });
  return element("table", element("caption", title), ...rows);
}

for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, route] of Object.entries(methods)) {
    const section = element(
      "section",
      element("h2", element("code", `${method.toUpperCase()} ${path}`)),
      element("p", ...prose(route.description)),
      fields("Request", schemaOf(route.requestBody)),
      fields("Answer", schemaOf(route.responses[200])),
    );
    section.className = "card";
    document.getElementById("routes").append(section);
  }
}
