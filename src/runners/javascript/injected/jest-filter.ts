import { readRequest } from '../../injected/contract';
import { isRequestedFile } from './sources';

export = function filter(files: string[]): { filtered: unknown[] } {
  const request = readRequest();
  // Jest 30 looks for paths in the list, and earlier versions for objects.
  return {
    filtered: files.filter((file) => isRequestedFile(request, file)).flatMap((test) => [test, { test }]),
  };
};
