// The built-in tools, in the order that the model gets them. A new tool is one file, and one line here.
import type { Tool } from '../agent/tool';
import { bashTool, type ShellNeeds } from './bash';
import { codeIntelTool } from './code-intel';
import { delegateTool, type DelegateNeeds } from './delegate';
import { editFileTool } from './edit-file';
import type { EditNeeds } from './needs';
import { readFileTool } from './read-file';
import { runTestsTool, type TestNeeds } from './run-tests';
import { searchTool } from './search';
import { writeFileTool } from './write-file';

export type ToolNeeds = EditNeeds & TestNeeds & ShellNeeds & DelegateNeeds;

export const TOOLS: Tool<unknown, ToolNeeds>[] = [
  readFileTool,
  searchTool,
  codeIntelTool,
  runTestsTool,
  editFileTool,
  writeFileTool,
  bashTool,
  delegateTool,
];
