/* What the parsers make: a tree whose nodes are strings or { tag, children, attributes }. Tags and
 * the names of attributes are always the parsers' own words, never the text's. */

export const node = (tag, children = [], attributes = {}) => ({ tag, children, attributes });
