sources += files('arena.cpp', 'plan.cpp', )
