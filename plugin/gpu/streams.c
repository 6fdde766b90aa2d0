/* The stream assignment. Two thunks depend on each other if one writes memory that the other
 * touches. A thunk follows the latest of those that it depends on where it can, and otherwise takes
 * a stream with nothing in its way. It waits only for what nothing before it has waited for. */
#include "base/integer.h"
#include "gpu/schedule.h"

/* For each stream, the last task that is sure to have finished at some point. */
typedef struct {
    int finished[STREAM_COUNT];
} Clock;

static const Clock beginning = {{NO_TASK, NO_TASK, NO_TASK, NO_TASK}};
_Static_assert(STREAM_COUNT == 4, "the clock above has an entry for each stream");

static bool only_enqueues(const Step *step)
{
    return !step->operation || routine_of(step->operation);
}

/* The operands, the results and the scratch block. */
static int slice_count(const Step *step)
{
    return step->operand_count + step->result_count + (step->operation != NULL);
}

static bool overlap(BufferSlice a, BufferSlice b)
{
    return a.allocation == b.allocation &&
           max_int(a.offset, b.offset) < min_int(a.offset + a.size, b.offset + b.size);
}

static bool writes_what_touches(const Step *writer, const Step *other)
{
    for (int i = writer->operand_count; i < slice_count(writer); i++)
        for (int k = 0; k < slice_count(other); k++)
            if (overlap(writer->slices[i], other->slices[k]))
                return true;
    return false;
}

static Clock find_dependencies(const Stage *stage, const Step *step)
{
    Clock needed = beginning;
    for (int i = stage->tasks.count - 1; i >= 0; i--) {
        const Task *earlier = &stage->tasks.at[i];
        if (needed.finished[earlier->stream] == NO_TASK &&
            (writes_what_touches(earlier->step, step) || writes_what_touches(step, earlier->step)))
            needed.finished[earlier->stream] = i;
    }
    return needed;
}

static void advance(Clock *clock, const Clock *other)
{
    for (int s = 0; s < STREAM_COUNT; s++)
        clock->finished[s] = (int)max_int(clock->finished[s], other->finished[s]);
}

/* `ready` is what has finished once the task's dependencies have. */
static int choose_stream(const Stage *stage, const Clock *ready)
{
    const int *last = stage->last_tasks;
    int free = -1, oldest = 0;
    for (int s = 0; s < STREAM_COUNT; s++) {
        if (last[s] <= ready->finished[s] && (free < 0 || last[s] > last[free]))
            free = s;
        if (last[s] < last[oldest])
            oldest = s;
    }
    return free >= 0 ? free : oldest;
}

/* `clocks` holds, for each task, what has finished when it has. */
static void add_task(Arena *arena, Stage *stage, const Step *step, Clock *clocks)
{
    Clock needed = find_dependencies(stage, step), ready = beginning;
    for (int s = 0; s < STREAM_COUNT; s++)
        if (needed.finished[s] != NO_TASK)
            advance(&ready, &clocks[needed.finished[s]]);

    Task task = {step, choose_stream(stage, &ready)};
    int number = stage->tasks.count, previous = stage->last_tasks[task.stream];
    Clock clock = previous == NO_TASK ? beginning : clocks[previous];
    for (int s = 0; s < STREAM_COUNT; s++) {
        int awaited = task.awaited[s] =
            needed.finished[s] > clock.finished[s] ? needed.finished[s] : NO_TASK;
        if (awaited != NO_TASK) {
            stage->tasks.at[awaited].is_awaited = true;
            advance(&clock, &clocks[awaited]);
        }
    }
    clock.finished[task.stream] = stage->last_tasks[task.stream] = number;
    clocks[number] = clock;
    VECTOR_PUSH(arena, &stage->tasks, task);
}

static void list_allocations(Arena *arena, const ThunkSequence *sequence, Stage *stage)
{
    int count = sequence->parameter_count + sequence->result_count + EXTRA_ALLOCATIONS;
    bool *is_touched = ARENA_ARRAY(arena, bool, count);
    for (int i = 0; i < stage->tasks.count; i++)
        for (int k = 0; k < slice_count(stage->tasks.at[i].step); k++)
            is_touched[stage->tasks.at[i].step->slices[k].allocation] = true;
    for (int i = 0; i < count; i++)
        if (is_touched[i])
            VECTOR_PUSH(arena, &stage->allocations, i);
}

/* Takes as many of the sequence's steps as it can, from `first` on. */
static Stage create_stage(GpuGenerator *generator, const ThunkSequence *sequence, int first)
{
    Stage stage = {.graph_slot = -1};
    Clock clocks[LONGEST_STAGE];
    memcpy(stage.last_tasks, beginning.finished, sizeof stage.last_tasks);
    const Step *step = sequence->steps.at + first,
               *end = sequence->steps.at + sequence->steps.count;
    if (!only_enqueues(step)) {
        add_task(generator->arena, &stage, step, clocks);
        return stage;
    }
    int commands = 0;
    for (; step < end && only_enqueues(step) && stage.tasks.count < LONGEST_STAGE; step++) {
        add_task(generator->arena, &stage, step, clocks);
        commands += step->operation ? routine_of(step->operation)->commands.count : 1;
    }
    for (int s = 1; s < STREAM_COUNT; s++)
        if (stage.last_tasks[s] != NO_TASK)
            stage.tasks.at[stage.last_tasks[s]].is_awaited = true;
    if (commands > 1) {
        stage.graph_slot = generator->slot_count++;
        list_allocations(generator->arena, sequence, &stage);
    }
    return stage;
}

const StreamSchedule *schedule_create(GpuGenerator *generator, const ThunkSequence *sequence)
{
    StreamSchedule *schedule = ARENA_NEW(generator->arena, StreamSchedule);
    schedule->sequence = sequence;
    for (int next = 0; next < sequence->steps.count;) {
        Stage stage = create_stage(generator, sequence, next);
        VECTOR_PUSH(generator->arena, &schedule->stages, stage);
        next += stage.tasks.count;
    }
    return schedule;
}

static void print_thunk(Text *text, const Task *task)
{
    const Thunk *thunk = &task->step->thunk;
    if (thunk->instruction)
        text_print(text, " %s.%d", hlo_op_name(thunk->instruction->op), thunk->instruction->id);
    else
        text_print(text, " copy#%d", thunk->id);
}

void schedule_print(Text *text, const char *name, const StreamSchedule *schedule)
{
    for (int i = 0; i < schedule->stages.count; i++) {
        const Stage *stage = &schedule->stages.at[i];
        text_print(text, "%s, stage %d%s\n", name, i, stage->graph_slot >= 0 ? ", a graph" : "");
        for (const Task *task = stage->tasks.at; task < stage->tasks.at + stage->tasks.count;
             task++) {
            text_print(text, "  stream %d:", task->stream);
            print_thunk(text, task);
            for (int s = 0; s < STREAM_COUNT; s++) {
                if (task->awaited[s] != NO_TASK) {
                    text_print(text, ", after");
                    print_thunk(text, &stage->tasks.at[task->awaited[s]]);
                }
            }
            text_print(text, "\n");
        }
    }
}
