// Node can `require` an ES module, and jest's stand-in for `require` cannot. So this one is loaded by Node itself.
module.exports = require("node:module")._load(`${__dirname}/../../node_modules/unbash/dist/parser.js`);
