/* Numbers in words. */

export const format = (number, digits = 0) =>
  number.toLocaleString("en", { maximumFractionDigits: digits });

export const counted = (count, noun) => `${format(count)} ${noun}${count === 1 ? "" : "s"}`;

export const rate = (perSecond) => `${format(perSecond, perSecond < 100 ? 1 : 0)} tokens/s`;
