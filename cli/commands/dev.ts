// `dev` is `worker` with flags for the embedded server's ports. Both keep that server up for as long as they run.
export { workerCommand as devCommand } from './worker';
