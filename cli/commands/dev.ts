// A worker holds the embedded server for as long as it runs. `dev` can also choose that server's ports.
export { workerCommand as devCommand } from './worker';
