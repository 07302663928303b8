"""Tables: any rows whose columns are read one by one."""
