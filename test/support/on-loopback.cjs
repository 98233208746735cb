// Preloaded into a server that would listen on every interface, and not say on which port.
const { Server } = require('node:net');

const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  this.once('listening', () => console.log(`On loopback at ${this.address().port}`));
  return listen.call(this, Number(port), '127.0.0.1', rest.at(-1));
};
