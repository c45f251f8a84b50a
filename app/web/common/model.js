/* What the server offers: its model, which the page's bar names, and its experts. */

import { getJson } from "./api.js";
import { byId } from "./dom.js";

let listed;

async function models() {
  return (listed ??= (await getJson("v1/models")).data);
}

export const experts = async () => (await models()).slice(1);

export async function modelId() {
  const [{ id }] = await models();
  byId("model").textContent = id.split("/").at(-1);
  byId("model").title = id;
  return id;
}
