import { buildVsix, VSIX } from './project.mjs';

buildVsix();
console.log(`Wrote ${VSIX}`);
