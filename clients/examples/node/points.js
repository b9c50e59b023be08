// tensord from a stock MessagePack-RPC library, with none of this project's code.
//
//     npm install && node points.js /path/to/tensord.sock
import console from "node:console";
import { connect } from "node:net";
import { argv } from "node:process";

import Session from "msgpack5rpc";

const socket = connect(argv[2]);
const session = new Session();
session.attach(socket, socket);

// An error is [code, message].
const call = (method, ...params) =>
  new Promise((resolve, reject) => {
    session.request(method, params, (error, result) =>
      error ? reject(new Error(error[1])) : resolve(result),
    );
  });

await call("create", "points", { dtype: "float32", shape: [3] }, { exist_ok: true });
await call("append", "points", [1, 2, 3]);
await call("append", "points", [4, 5, 6.5]);

console.log("shape", await call("shape", "points"));
console.log("values", await call("values", "points", { plain: true }));
console.log("mean", await call("reduce", "points", "mean", { plain: true }));
await call("append", "points", [1, 2]).catch((error) => console.log("refused:", error.message));

socket.end();
