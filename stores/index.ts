export type { Store, StoredObject, StoreOptions } from '../protocol/store';
export { folderStore } from './folder';
