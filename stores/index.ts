export type { Store, StoredObject, StoreOptions } from '../protocol/store';
export { folderStore } from './folder';
export { s3Store } from './s3';
