/* Names the served model in the page's bar. */

import { getJson } from "./api.js";
import { byId } from "./dom.js";

let id;

export async function modelId() {
  id ??= (await getJson("v1/models")).data[0].id;
  byId("model").textContent = id.split("/").at(-1);
  byId("model").title = id;
  return id;
}
